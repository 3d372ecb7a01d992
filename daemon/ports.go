package daemon

func portOperations() []operation { return nil }
