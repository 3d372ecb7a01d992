// Package acp runs an agent, and is the client's end of the Agent Client Protocol, version 1: JSON-RPC, a
// message a line. It reads at the pace of its handler, so nothing is queued or lost, and it outlasts
// whatever an agent prints.
package acp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// maxUnwritten bounds the messages that an agent has yet to read.
	maxUnwritten = 256
	// lastWords is how much of its standard error is kept.
	lastWords = 1024
	// grace is how long it has to end, and its output to be read after that.
	grace = time.Second
)

// Program is what to run.
type Program struct {
	Path      string
	Argv, Env []string
	Dir       string
}

// Handler takes what an agent says, in order, from one goroutine.
type Handler interface {
	Update(session string, update Update)
	// Permission must see that the request is answered, with [Agent.Answer].
	Permission(id json.RawMessage, request Permission)
	// Withdrawn says that the agent no longer wants that answer.
	Withdrawn(id json.RawMessage)
	// Garbage is given the start of a line that is no message.
	Garbage(start string)
	// Oversized says that a message of that size had strings cut, or was dropped.
	Oversized(size int, dropped bool)
}

// Error is an agent's refusal.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// The codes that Purser reads or gives.
const (
	CodeNeedsLogin    = -32000
	codeNoSuchMethod  = -32601
	codeInvalidParams = -32602
)

func (e *Error) Error() string {
	var data struct{ Message, Details, Error string }
	if json.Unmarshal(e.Data, &data) != nil {
		_ = json.Unmarshal(e.Data, &data.Message) // it is a string, or of no use
	}
	if more := cmp.Or(data.Details, data.Message, data.Error); more != "" && !strings.Contains(e.Message, more) {
		return e.Message + ": " + more
	}
	return e.Message
}

// ErrEnded fails a call whose agent has gone.
var ErrEnded = errors.New("the agent ended")

type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// Agent is a running agent. It is safe for concurrent use.
type Agent struct {
	cmd    *exec.Cmd
	outbox chan []byte
	// exited is closed when the process has ended, and done when all that it said has been handled too.
	exited, done chan struct{}

	mu      sync.Mutex
	calls   int
	waiting map[string]func(message)
	stderr  []byte
}

// Start runs a program in a process group of its own. handler is given the agent before it hears anything.
func Start(p Program, handler func(*Agent) Handler) (*Agent, error) {
	a := &Agent{outbox: make(chan []byte, maxUnwritten), exited: make(chan struct{}), done: make(chan struct{}), waiting: map[string]func(message){}}
	output, theirs, err := os.Pipe() // not StdoutPipe, which Wait closes before it has been read
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	a.cmd = &exec.Cmd{Path: p.Path, Args: p.Argv, Env: p.Env, Dir: p.Dir, Stdout: theirs, Stderr: stderr{a}, SysProcAttr: childAttributes(), WaitDelay: grace}
	input, err := a.cmd.StdinPipe()
	if err == nil {
		err = a.cmd.Start()
	}
	if err != nil {
		output.Close()
		return nil, err
	}
	var parts sync.WaitGroup
	parts.Go(func() {
		for {
			select {
			case line := <-a.outbox:
				_, _ = input.Write(line) // one that has stopped reading is found out by its silence, or its end
			case <-a.exited:
				return
			}
		}
	})
	h := handler(a)
	parts.Go(func() {
		a.read(bufio.NewReaderSize(output, 64<<10), h)
		a.end()
	})
	go func() { // Stop waits for it
		_ = a.cmd.Wait() // Ending says how
		a.signal(syscall.SIGKILL)
		close(a.exited)
		_ = output.SetReadDeadline(time.Now().Add(2 * grace)) // something that left the group may hold the pipe
		parts.Wait()
		output.Close()
		close(a.done)
	}()
	return a, nil
}

type stderr struct{ a *Agent }

func (s stderr) Write(p []byte) (int, error) {
	s.a.mu.Lock()
	defer s.a.mu.Unlock()
	all := append(s.a.stderr, p[max(len(p)-lastWords, 0):]...)
	s.a.stderr = all[max(len(all)-lastWords, 0):]
	return len(p), nil
}

// PID returns the process's id.
func (a *Agent) PID() int { return a.cmd.Process.Pid }

// Done is closed when the agent has ended, and all that it said has been handled.
func (a *Agent) Done() <-chan struct{} { return a.done }

// Ending says how the agent ended, once it is Done.
func (a *Agent) Ending() string {
	if status, ok := a.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return fmt.Sprintf("by signal %d (%s)", status.Signal(), status.Signal())
	}
	return "with exit code " + strconv.Itoa(a.cmd.ProcessState.ExitCode())
}

// LastWords returns the end of its standard error.
func (a *Agent) LastWords() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.TrimSpace(string(a.stderr))
}

func (a *Agent) signal(s syscall.Signal) { _ = syscall.Kill(-a.PID(), s) } // it may have gone

func (a *Agent) end() {
	for _, s := range [...]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-a.exited:
			return
		default:
			a.signal(s)
		}
		select {
		case <-a.exited:
		case <-time.After(grace):
		}
	}
}

// Stop ends the agent and its process group, and returns when it is Done. The handler must not call it.
func (a *Agent) Stop() {
	a.end()
	<-a.done
}

func (a *Agent) read(r *bufio.Reader, h Handler) {
	var l line
	for l.read(r) == nil {
		var m message
		switch text := bytes.TrimSpace(bytes.TrimPrefix(l.text, []byte("\ufeff"))); {
		case len(text) == 0:
		case l.dropped:
			h.Oversized(l.size, true)
		case !lenient(text, &m) || !a.handle(m, h):
			h.Garbage(string(text[:min(len(text), 200)]))
		case l.cut:
			h.Oversized(l.size, false)
		}
	}
	select { // one that is on its way out keeps its own exit code
	case <-a.exited:
	case <-time.After(grace):
	}
}

// handle reports whether m made sense.
func (a *Agent) handle(m message, h Handler) bool {
	switch m.Method {
	case "":
		a.mu.Lock()
		take := a.waiting[strings.Trim(string(m.ID), `"`)]
		delete(a.waiting, strings.Trim(string(m.ID), `"`))
		if a.mu.Unlock(); take != nil {
			take(m)
		}
		return len(m.ID) > 0
	case "session/update":
		var params struct {
			SessionID string
			Update    Update
		}
		if !lenient(m.Params, &params) || params.Update.SessionUpdate == "" {
			return false
		}
		h.Update(params.SessionID, params.Update)
	case "session/request_permission":
		var request Permission
		if len(m.ID) == 0 {
			return false
		} else if !lenient(m.Params, &request) || len(request.Options) == 0 {
			a.send(message{ID: m.ID, Error: &Error{Code: codeInvalidParams, Message: "a permission request needs options"}})
			return false
		}
		h.Permission(m.ID, request)
	case "$/cancel_request":
		var params struct{ RequestID json.RawMessage }
		if lenient(m.Params, &params) {
			h.Withdrawn(params.RequestID)
		}
	default:
		if len(m.ID) > 0 {
			a.send(message{ID: m.ID, Error: &Error{Code: codeNoSuchMethod, Message: "Method not found"}})
		}
	}
	return true
}

// lenient decodes all of data that fits v.
func lenient[T any](data []byte, v *T) bool {
	err := json.Unmarshal(data, v)
	_, misfit := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || misfit
}

// send never waits. An agent that leaves so much unread is killed.
func (a *Agent) send(m message) {
	m.JSONRPC = "2.0"
	select {
	case a.outbox <- append(encode(m), '\n'):
	case <-a.exited:
	default:
		a.signal(syscall.SIGKILL)
	}
}

func encode[T any](v T) []byte {
	data, _ := json.Marshal(v) // our own types, and JSON that has been decoded
	return data
}

// Call makes a request and waits for its answer. taken, if it is not nil, is given a good result before
// the handler hears what follows it.
func (a *Agent) Call(ctx context.Context, method string, params Params, taken func(Result)) (Result, error) {
	return a.Ask(method, params, func(r Result) {
		if taken != nil && ctx.Err() == nil {
			taken(r)
		}
	})(ctx)
}

// Ask is Call in two steps: it makes the request, and returns what waits for the answer.
func (a *Agent) Ask(method string, params Params, taken func(Result)) func(context.Context) (Result, error) {
	var result Result
	answered := make(chan error, 1)
	a.mu.Lock()
	a.calls++
	id := strconv.Itoa(a.calls)
	a.waiting[id] = func(m message) {
		if m.Error != nil {
			answered <- m.Error
			return
		}
		if lenient(m.Result, &result); taken != nil {
			taken(result)
		}
		answered <- nil
	}
	a.mu.Unlock()
	a.send(message{ID: []byte(id), Method: method, Params: encode(params)})
	return func(ctx context.Context) (Result, error) {
		select {
		case err := <-answered:
			return result, err
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		case <-a.done:
			if len(answered) == 0 {
				return Result{}, ErrEnded
			}
			return result, <-answered
		}
	}
}

// Notify sends a notification.
func (a *Agent) Notify(method string, params Params) {
	a.send(message{Method: method, Params: encode(params)})
}

// Answer answers a permission request with an option, or with none as cancelled.
func (a *Agent) Answer(id json.RawMessage, option string, meta Meta) {
	reply := answer{Meta: meta}
	if reply.Outcome.Outcome, reply.Outcome.OptionID = "selected", option; option == "" {
		reply.Outcome.Outcome = "cancelled"
	}
	a.send(message{ID: id, Result: encode(reply)})
}
