package daemon

func fileOperations() []operation { return nil }
