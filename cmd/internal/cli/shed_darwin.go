package cli

// shedStartup is for Linux alone.
func shedStartup() {}
