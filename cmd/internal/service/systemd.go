package service

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

type systemd struct{}

func (systemd) quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`).Replace(text) + `"`
}

func (m systemd) program(path string) string {
	if strings.ContainsAny(path, `\"'$`) { // systemd refuses these in a program's path, or expands them, but not in an argument
		return `/bin/sh -c 'exec "$$0" "$$@"' ` + m.quote(strings.ReplaceAll(path, "$", "$$"))
	}
	return m.quote(path)
}

func (m systemd) environment(pairs []string) string {
	lines := make([]string, len(pairs))
	for i, pair := range pairs {
		lines[i] = "Environment=" + m.quote(pair)
	}
	return strings.Join(lines, "\n")
}

func (systemd) start(u unit) []string { return []string{"systemctl", "--user", "start", u.name} }

func (systemd) running(ctx context.Context, u unit) bool {
	_, err := run(ctx, "systemctl", "--user", "is-active", u.name)
	return err == nil
}

func (systemd) load(ctx context.Context, s *Service, _ bool) error {
	if !lingers(ctx) { // first, since it also starts a manager for a user who has none
		_, _ = run(ctx, "loginctl", "--no-ask-password", "enable-linger", uid()) // problems says what to do if this is refused
	}
	if _, err := run(ctx, "systemctl", "--user", "daemon-reload"); err != nil {
		return fmt.Errorf("%w; in a login session of this user, run `systemctl --user daemon-reload && systemctl --user start %s`, or without systemd, have cron run `purser daemon start` at @reboot",
			err, s.daemon.name)
	}
	return nil
}

// unload leaves lingering on, since the user's other services may have come to need it.
func (systemd) unload(ctx context.Context, _ *Service, _ bool) {
	_, _ = run(ctx, "systemctl", "--user", "daemon-reload")
}

func (systemd) problems(ctx context.Context, s *Service) (found []string) {
	if !s.wanted() {
		found = append(found, "the service is disabled; `purser service install` enables it")
	}
	if !lingers(ctx) {
		found = append(found, "it runs only while you are logged in; `sudo loginctl enable-linger "+uid()+"` makes it start at boot")
	}
	return found
}

func uid() string { return strconv.Itoa(os.Getuid()) }

// lingers reports whether the user's manager runs from boot to shutdown, and not only during logins.
func lingers(ctx context.Context) bool {
	answer, _ := run(ctx, "loginctl", "show-user", uid(), "--property=Linger", "--value")
	return answer == "yes"
}

// Ready tells systemd, if it started this process, that the daemon answers.
func Ready() error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write([]byte("READY=1"))
	return err
}
