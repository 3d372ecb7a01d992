package daemon

import (
	"time"

	"github.com/purserhq/purser/daemon/internal/auditlog"
	"github.com/purserhq/purser/daemon/internal/outlog"
	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// Config holds the settings that can change while the daemon runs.
type Config struct {
	// Scrollback is how many rows each pane keeps above its screen.
	Scrollback int
	// NoLog keeps new panes' output off the disk.
	NoLog bool
	// LogSize, in bytes, and LogAge bound each pane's log.
	LogSize int64
	LogAge  time.Duration
	// KeyboardIdle is how long its holder may go without typing before the keyboard passes to someone who has asked.
	KeyboardIdle time.Duration
	// Attachments bounds those that one person has on this machine.
	Attachments int
	// Ceiling includes all that any remote caller may hold, and MinProtocol is the oldest level that one may speak.
	Ceiling     access.Caps
	MinProtocol int
	// The audit log is rotated at AuditSize bytes, and AuditKeep rotated files are kept.
	AuditSize int64
	AuditKeep int
	// EventsKeep is how many events the machine keeps.
	EventsKeep int
	// NoMarks starts shells as they are, without having them mark their prompts.
	NoMarks bool
	Alerts  Alerts
	// Rules read agents' titles and screens. RulesProblem says which of the user's files could not be read.
	Rules        *Rules
	RulesProblem string
	// Profiles amends the built-in profiles and adds others, by names in lower case. DefaultProfile may be empty.
	Profiles       map[string]Profile
	DefaultProfile string
	// Prices are by the start of a model's name.
	Prices map[string]Price
	// Problem says why the user's settings could not be read, if these are the last good ones.
	Problem string
}

// Profile says how to run one kind of agent. What is left out is the built-in profile's, or the default.
type Profile struct {
	// Command runs it as an ACP agent, and PaneCommand in a pane.
	Command, PaneCommand []string
	// These follow the commands. In them and in Env, {guidance} stands for the guidance, and {guidance_json} for that as a JSON string.
	GuidanceArgs, PaneGuidanceArgs []string
	Env                            map[string]string
	// Guidance is added to Purser's own. Brief is a file, which may be relative to the settings' folder. Auth is the id of
	// the agent's way of logging in, for when it asks.
	Guidance, Brief, Auth string
	// StartTimeout is how long it has to answer anything but a prompt. SilenceAfter is how long a turn may be silent before a person is told.
	StartTimeout, SilenceAfter time.Duration
}

// Price is what a million tokens of each kind cost, in dollars.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

// Alerts says where to post an item that has waited too long. With no URL, nothing is posted.
type Alerts struct {
	Webhook, Ntfy string
	// Token, if set, is sent to both as a bearer token.
	Token string
	// After is how long an item must have waited, unclaimed and unseen.
	After time.Duration
	// SkipDone and SkipFailed leave out the items in those states.
	SkipDone, SkipFailed bool
}

// DefaultConfig returns the settings of a user who has made none.
func DefaultConfig() Config {
	return Config{
		Scrollback: 10000, LogSize: 256 << 20, LogAge: 14 * 24 * time.Hour, KeyboardIdle: 10 * time.Second,
		Attachments: 16, Ceiling: access.Operate, MinProtocol: proto.MinLevel, AuditSize: 16 << 20, AuditKeep: 8,
		EventsKeep: 10000, Alerts: Alerts{After: 2 * time.Minute},
	}
}

// ceiling is nil if the settings could not be read: a slip in the file must not lift it, even across a restart.
func (c Config) ceiling() *access.Caps {
	if c.Problem != "" {
		return nil
	}
	return &c.Ceiling
}

func paneConfig(c Config) pane.Config {
	return pane.Config{Scrollback: c.Scrollback, NoLog: c.NoLog, Log: outlog.Limits{MaxSize: c.LogSize, MaxAge: c.LogAge}, KeyboardIdle: c.KeyboardIdle, NoMarks: c.NoMarks, Rules: c.Rules.inForce()}
}

func auditLimits(c Config) auditlog.Limits {
	return auditlog.Limits{MaxSize: c.AuditSize, Keep: c.AuditKeep}
}

// Configure applies new settings, to running panes too.
func (d *Daemon) Configure(config Config) {
	d.config.Store(&config)
	d.audit.SetLimits(auditLimits(config))
	d.journal.SetKeep(config.EventsKeep)
	if ceiling := config.ceiling(); ceiling != nil {
		d.gate.SetCeiling(*ceiling)
	}
	d.panes.Configure(paneConfig(config))
	d.sessions.SetPrices(prices(config))
	d.changes.raise()
}
