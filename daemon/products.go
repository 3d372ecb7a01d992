package daemon

func productOperations() []operation { return nil }
