package service

import (
	"context"
	"fmt"
	"strings"
)

type launchd struct{}

func (launchd) quote(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

func (m launchd) program(path string) string { return m.quote(path) }

func (m launchd) environment(pairs []string) string {
	var b strings.Builder
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&b, "<key>%s</key><string>%s</string>", name, m.quote(value))
	}
	return b.String()
}

// domain is where launchd loads a user's agents when they log in.
func domain() string { return "gui/" + uid() }

func target(u unit) string { return domain() + "/" + u.name }

func (launchd) start(u unit) []string { return []string{"launchctl", "kickstart", target(u)} }

func (launchd) running(ctx context.Context, u unit) bool {
	described, _ := run(ctx, "launchctl", "print", target(u))
	return strings.Contains(described, "state = running")
}

// load must boot an agent out to have its file read again, and that ends it. So a keeper that is
// running stays as it was loaded, until the next login.
func (m launchd) load(ctx context.Context, s *Service, changed bool) error {
	for _, u := range []unit{s.keeper, s.daemon} {
		if _, err := run(ctx, "launchctl", "print", target(u)); err == nil {
			if !changed || u == s.keeper && m.running(ctx, u) {
				continue
			}
			_, _ = run(ctx, "launchctl", "bootout", target(u)) // if it is still there, the next step says so
		}
		if _, err := run(ctx, "launchctl", "bootstrap", domain(), u.path); err != nil {
			return fmt.Errorf("%w; it starts when you next log in at this Mac, or run `purser service install` in a terminal there", err)
		}
	}
	return nil
}

func (launchd) unload(ctx context.Context, s *Service, keeping bool) {
	_, _ = run(ctx, "launchctl", "bootout", target(s.daemon))
	if !keeping {
		_, _ = run(ctx, "launchctl", "bootout", target(s.keeper))
	}
}

func (launchd) problems(context.Context, *Service) []string { return nil }
