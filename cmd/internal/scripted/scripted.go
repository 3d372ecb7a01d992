// Package scripted is an ACP agent for tests and benchmarks, whose prompts are its script. It is built on
// the protocol's own Go SDK, so it shares no code with the daemon's end.
package scripted

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// Command is the argument on which a program that links this package is to call Main.
const Command = "scripted-agent"

// Main serves on standard input and output. Its state is a folder: a file of prompts for each session, and in
// "heard" every line that it was sent.
func Main(args []string) int {
	a, flags := new(agent), flag.NewFlagSet(Command, flag.ExitOnError)
	flags.StringVar(&a.dir, "state", ".", "its `folder`")
	flags.BoolVar(&a.plain, "plain", false, "neither load, list nor fork")
	flags.StringVar(&a.key, "key", "", "need a login unless this `variable` is set")
	_ = flags.Parse(args) // it exits on an error
	_ = os.MkdirAll(a.dir, 0o700)
	heard, err := os.OpenFile(filepath.Join(a.dir, "heard"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	input, feed := io.Pipe()
	a.conn = acp.NewAgentSideConnection(a, os.Stdout, input)
	_, _ = io.Copy(io.MultiWriter(heard, feed), os.Stdin) // it ends with its input
	return 0
}

type agent struct {
	// Agent stands for the methods that are never called.
	acp.Agent
	conn     *acp.AgentSideConnection
	dir, key string
	plain    bool
}

func (a *agent) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	hello := acp.InitializeResponse{ProtocolVersion: acp.ProtocolVersionNumber}
	if can := &hello.AgentCapabilities; !a.plain {
		can.LoadSession, can.SessionCapabilities.List, can.SessionCapabilities.Fork = true, &acp.SessionListCapabilities{}, &acp.SessionForkCapabilities{}
	}
	return hello, nil
}

func (a *agent) Authenticate(context.Context, acp.AuthenticateRequest) (acp.AuthenticateResponse, error) {
	return acp.AuthenticateResponse{}, os.Setenv(a.key, "given")
}

func (a *agent) file(id acp.SessionId) string {
	return filepath.Join(a.dir, filepath.Base(string(id))+".session")
}

func (a *agent) begin(prompts []byte) (acp.SessionId, error) {
	if a.key != "" && os.Getenv(a.key) == "" {
		return "", acp.NewAuthRequired(nil)
	}
	id := acp.SessionId("s" + strings.ToLower(rand.Text()[:8]))
	return id, os.WriteFile(a.file(id), prompts, 0o600)
}

func (a *agent) NewSession(context.Context, acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	id, err := a.begin(nil)
	return acp.NewSessionResponse{SessionId: id}, err
}

func (a *agent) UnstableForkSession(_ context.Context, r acp.UnstableForkSessionRequest) (forked acp.UnstableForkSessionResponse, _ error) {
	prompts, err := os.ReadFile(a.file(r.SessionId))
	if err == nil {
		forked.SessionId, err = a.begin(prompts)
	}
	return forked, err
}

func (a *agent) LoadSession(ctx context.Context, r acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	prompts, err := os.ReadFile(a.file(r.SessionId))
	t := turn{ctx, a, r.SessionId}
	for prompt := range strings.Lines(string(prompts)) {
		t.send(acp.UpdateUserMessageText(strings.TrimSpace(prompt)), acp.UpdateAgentMessageText("replayed"))
	}
	return acp.LoadSessionResponse{}, err
}

func (a *agent) ListSessions(context.Context, acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	files, err := filepath.Glob(a.file("*"))
	list := acp.ListSessionsResponse{Sessions: []acp.SessionInfo{}}
	for _, file := range files {
		prompts, _ := os.ReadFile(file) // one that has gone has no title
		first, _, _ := strings.Cut(string(prompts), "\n")
		list.Sessions = append(list.Sessions, acp.SessionInfo{SessionId: acp.SessionId(strings.TrimSuffix(filepath.Base(file), ".session")), Cwd: "/", Title: &first})
	}
	return list, err
}

// Cancel has nothing to do: the SDK ends the prompt's context.
func (a *agent) Cancel(context.Context, acp.CancelNotification) error { return nil }

func (a *agent) Prompt(ctx context.Context, r acp.PromptRequest) (acp.PromptResponse, error) {
	text := r.Prompt[0].Text.Text
	earlier, err := os.ReadFile(a.file(r.SessionId))
	if err == nil {
		err = os.WriteFile(a.file(r.SessionId), []byte(string(earlier)+strings.ReplaceAll(text, "\n", " ")+"\n"), 0o600)
	}
	for step := range strings.SplitSeq(text, " && ") {
		if err == nil && ctx.Err() == nil {
			err = turn{ctx, a, r.SessionId}.play(step, string(earlier))
		}
	}
	if ctx.Err() != nil {
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, err
}
