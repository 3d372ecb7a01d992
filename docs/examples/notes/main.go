// Command notes is a whole product: named lists of notes, kept in memory. A caller with observe is
// sent a list's notes, and one with interact adds a note with each message.
//
//	go run ./docs/examples/notes &
//	echo 'ship it' | purser products open notes:todo
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/product"
)

const maxNotes, maxNote = 1000, 1000

type notes struct {
	mu    sync.Mutex
	lists map[access.Target][]string
	count int
}

func (n *notes) serve(ctx context.Context, call *product.Call) error {
	if err := call.Accept(access.Observe); err != nil {
		return err
	}
	for _, note := range n.list(call.Target) {
		if err := call.Send(note); err != nil {
			return err
		}
	}
	for {
		text, err := call.Receive(ctx)
		if err != nil {
			return err
		}
		if !call.Caps().Has(access.Interact) { // asked each time, since a grant can widen
			return proto.Errorf(proto.CodeDenied, "adding a note needs interact; ask for it with `purser request`")
		}
		note := call.Principal.Name + ": " + proto.Clean(text, maxNote)
		if err := n.add(call.Target, note); err != nil {
			return err
		}
		if err := call.Send(note); err != nil {
			return err
		}
	}
}

func (n *notes) list(target access.Target) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.lists[target]
}

func (n *notes) add(target access.Target, note string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.count == maxNotes {
		return proto.Errorf(proto.CodeTooLarge, "there are %d notes already; restart the product to forget them", maxNotes)
	}
	n.lists[target], n.count = append(n.lists[target], note), n.count+1
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	n := &notes{lists: map[access.Target][]string{}}
	server, err := product.Listen(product.Settings{Name: "notes", Kinds: []string{"notes"}}, n.serve)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("serving notes:*")
	<-ctx.Done()
	if err := server.Close(); err != nil {
		log.Fatal(err)
	}
}
