package cli

// outliveLogin has nothing to arrange: a process in a session of its own outlives a login.
func outliveLogin() (wrapper []string, warning string) { return nil, "" }
