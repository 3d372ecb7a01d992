package daemon

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/purserhq/purser/proto"
)

func (c *call) status(context.Context) error {
	d := c.d
	status := proto.DaemonStatus{
		PID: os.Getpid(), KeeperPID: d.session.PID, Version: d.settings.Version, Protocol: proto.Level,
		Socket: d.settings.Home.Socket(), UptimeS: int64(d.settings.Now().Sub(d.started) / time.Second),
		Panes: len(d.panes.List()), Problems: d.panes.Problems(), Transfer: d.gate.Transfer(), Vitals: linked{d}.Vitals(),
	}
	status.KeeperVersion, status.ServerAheadS = d.session.Version, d.gate.ServerAhead().Round(time.Second).Seconds()
	if d.keeper.Hung(2 * time.Second) {
		status.Problems = append(status.Problems, fmt.Sprintf("the keeper does not answer, so no pane starts or prints; if it was stopped, `kill -CONT %d` has it go on", d.session.PID))
	}
	status.Problems = append(status.Problems, d.chats.Problems()...)
	status.Problems = append(status.Problems, d.sessions.Problems()...)
	if err := d.agents.Problem(); err != nil {
		status.Problems = append(status.Problems, "no briefed agent was restored: "+err.Error())
	}
	if err := d.journal.Fault(); err != nil {
		status.Problems = append(status.Problems, "events are not being stored: "+err.Error())
	}
	if problem := d.config.Load().Problem; problem != "" {
		status.Problems = append(status.Problems, problem+" (meanwhile remote.ceiling is "+cmp.Or(d.gate.Ceiling().Strongest().String(), "nothing")+")")
	}
	if problem := d.config.Load().RulesProblem; problem != "" {
		status.Problems = append(status.Problems, problem+" (meanwhile the last good rules apply)")
	}
	if err := d.audit.Fault(); err != nil {
		status.Problems = append(status.Problems, "the audit log has a gap: "+err.Error())
	}
	if err := d.gate.Fault(); err != nil {
		status.Problems = append(status.Problems, "grants and revocations are only in memory: "+err.Error())
	}
	if err := d.alerts.Fault(); err != nil {
		status.Problems = append(status.Problems, "the last alert was not delivered: "+err.Error())
	}
	d.team.describe(&status)
	return c.reply(status)
}

// stopDaemon keeps its stream open until the daemon has gone, so that the caller can start another.
func (c *call) stopDaemon(context.Context) error {
	var args proto.StopArgs
	if err := c.args(&args); err != nil {
		return err
	}
	err := c.reply(nil)
	c.d.stop(stopRequest{args})
	<-c.d.stopped
	return err
}
