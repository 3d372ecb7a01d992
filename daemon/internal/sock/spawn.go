package sock

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Spawn starts a process in a session of its own, so that it outlives the caller's terminal. Its
// standard error is appended to the file log. The channel yields when it ends: nil, or the last
// line that it logged.
func Spawn(argv, env []string, log string) (<-chan error, error) {
	stderr, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = "/", env, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() { // ends with the process, which may outlive this one
		err := cmd.Wait()
		if err != nil {
			text, _ := os.ReadFile(log) // without it, the exit status is all there is to say
			lines := strings.Split(strings.TrimSpace(string(text)), "\n")
			err = fmt.Errorf("%s (%w)", strings.TrimPrefix(lines[len(lines)-1], "purser: "), err)
		}
		ended <- err
	}()
	return ended, nil
}
