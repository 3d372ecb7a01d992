package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purserhq/purser/proto"
)

const (
	// maxOpen bounds the requests that have not been answered yet.
	maxOpen = 64
	// lastAnswers is how long those get once the input has ended, as a script's does as soon as it is written.
	lastAnswers = 2 * time.Second
)

// lines carries a JSON-RPC message on each line. The SDK's own transport ends the session at the first
// line that it cannot take, and the agent then has no tools; this one answers with an error and reads on.
type lines struct {
	in       *bufio.Reader
	incoming chan jsonrpc.Message
	// readErr says why incoming was closed.
	readErr error
	closed  chan struct{}
	closing sync.Once

	writing sync.Mutex
	out     io.Writer

	mu sync.Mutex
	// open holds the requests that await an answer. answered is signalled after each has had one.
	open     map[jsonrpc.ID]bool
	answered chan struct{}
}

func newLines(in io.Reader, out io.Writer) *lines {
	return &lines{
		in: bufio.NewReaderSize(in, 64<<10), incoming: make(chan jsonrpc.Message), closed: make(chan struct{}),
		out: out, open: map[jsonrpc.ID]bool{}, answered: make(chan struct{}, 1),
	}
}

func (l *lines) Connect(context.Context) (sdk.Connection, error) {
	go l.receive() // nobody waits for it, since a read of standard input cannot be cancelled
	return l, nil
}

func (l *lines) SessionID() string { return "" }

func (l *lines) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, ok := <-l.incoming:
		if !ok {
			return nil, l.readErr
		}
		return message, nil
	case <-l.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *lines) receive() {
	defer close(l.incoming)
	for l.readErr == nil {
		var line []byte
		var top outline
		if line, l.readErr = l.readLine(&top); len(bytes.TrimSpace(line)) == 0 && len(line) <= proto.MaxRequest {
			continue
		}
		message, refusal := decode(line)
		id := top.id()
		if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
			id, refusal = l.admit(request.ID, id)
		}
		if refusal != nil {
			l.refuse(id, refusal)
			continue
		}
		select {
		case l.incoming <- message:
		case <-l.closed:
			l.readErr = io.EOF
		}
	}
	for late := time.After(lastAnswers); l.busy(); {
		select {
		case <-l.answered:
		case <-late:
			return
		}
	}
}

// readLine keeps only enough of a line that is too long to tell that it is. All of it goes through top.
func (l *lines) readLine(top *outline) (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = l.in.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		if top.add(part); len(line) <= proto.MaxRequest {
			line = append(line, part...)
		}
	}
	return line, err
}

func decode(line []byte) (jsonrpc.Message, *jsonrpc.Error) {
	switch {
	case len(line) > proto.MaxRequest:
		return nil, rpcError(jsonrpc.CodeInvalidRequest, "the request is over the limit of %d MiB, so nothing was done; split the text over several calls", proto.MaxRequest>>20)
	case !utf8.Valid(line): // decoding would change those bytes, and a pane be typed what nobody sent
		return nil, rpcError(jsonrpc.CodeParseError, "the line is not UTF-8 text; encode it as that")
	}
	var value json.RawMessage
	if err := json.Unmarshal(line, &value); err != nil {
		return nil, rpcError(jsonrpc.CodeParseError, "the line is not JSON (%v); write one whole message on each line", err)
	} else if value[0] != '{' {
		return nil, rpcError(jsonrpc.CodeInvalidRequest, "the line is not a JSON object; write one message on each line, and no batches")
	}
	message, err := jsonrpc.DecodeMessage(value)
	if err != nil {
		return nil, rpcError(jsonrpc.CodeInvalidRequest, "the line is not a JSON-RPC 2.0 message (%.200v); give it jsonrpc, method and id", err)
	}
	return message, nil
}

func rpcError(code int64, format string, args ...any) *jsonrpc.Error {
	return &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// admit opens a request, or says why not and under which id. written is its id as the line has it.
func (l *lines) admit(id jsonrpc.ID, written json.RawMessage) (json.RawMessage, *jsonrpc.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[id] { // under that id, this would pass for the answer to the other
		return nil, rpcError(jsonrpc.CodeInvalidRequest, "the id %s is that of a request which is still open; use another", written)
	} else if len(l.open) >= maxOpen {
		return written, rpcError(jsonrpc.CodeInvalidRequest, "%d requests are open already; wait for one, or cancel it", maxOpen)
	}
	l.open[id] = true
	return nil, nil
}

// settle closes a request, and reports whether it was open.
func (l *lines) settle(id jsonrpc.ID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.open, id)
	return l.open[id]
}

// busy reports whether an answer is still owed. It waits for one that is being written.
func (l *lines) busy() bool {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open) > 0
}

func (l *lines) signal() {
	select {
	case l.answered <- struct{}{}:
	default:
	}
}

// DropResponse is how the SDK says that the client has cancelled a request, which is then not to be answered.
func (l *lines) DropResponse(id jsonrpc.ID) {
	l.settle(id)
	l.signal()
}

func (l *lines) Write(_ context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	defer l.signal()
	if response, ok := message.(*jsonrpc.Response); ok && !l.settle(response.ID) {
		return nil
	}
	_, err = l.out.Write(append(data, '\n'))
	return err
}

// refuse answers a line by itself. The SDK cannot write the null id of one whose own is unknown.
func (l *lines) refuse(id json.RawMessage, refusal *jsonrpc.Error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	_ = json.NewEncoder(l.out).Encode(struct { // if nobody reads, the next answer ends the session
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   *jsonrpc.Error  `json:"error"`
	}{"2.0", id, refusal})
}

// outline is a JSON object with nothing inside the objects and arrays that it holds. It finds the id of
// a request that is too long to keep, which some clients write last, and wait for an answer under.
type outline struct {
	text            []byte
	depth           int
	quoted, escaped bool
}

const maxOutline = 4 << 10

func (o *outline) add(part []byte) {
	for _, c := range part {
		before := o.depth
		switch {
		case o.escaped:
			o.escaped = false
		case o.quoted:
			o.quoted, o.escaped = c != '"', c == '\\'
		case c == '"':
			o.quoted = true
		case c == '{' || c == '[':
			o.depth++
		case c == '}' || c == ']':
			o.depth--
		}
		if min(before, o.depth) <= 1 && len(o.text) < maxOutline {
			o.text = append(o.text, c)
		}
	}
}

// id returns nil unless there is one, and it is a string or a number.
func (o *outline) id() json.RawMessage {
	var top struct {
		ID json.RawMessage `json:"id"`
	}
	if json.Unmarshal(o.text, &top) != nil || len(top.ID) == 0 || !utf8.Valid(top.ID) || !bytes.ContainsAny(top.ID[:1], `"-0123456789`) {
		return nil
	}
	return top.ID
}
