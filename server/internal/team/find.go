package team

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
)

// A refused WebSocket's client reads only the first KiB of the answer, so what a refusal echoes
// and lists is bounded, in bytes.
const (
	maxEcho = 80
	maxList = 300
)

// Machine finds a machine that who can see, by name or id.
func (t *Team) Machine(ctx context.Context, who proto.Member, ref string) (m store.Machine, err error) {
	err = t.store.View(ctx, func(tx store.Tx) (err error) {
		m, err = findMachine(tx, who, ref, t.now())
		return err
	})
	return m, err
}

func findMachine(tx store.Tx, who proto.Member, ref string, now time.Time) (store.Machine, error) {
	m, found, err := tx.Machine(ref)
	if err != nil || found && Sees(who, m, now) {
		return m, err
	}
	machines, err := tx.Machines()
	if err != nil {
		return store.Machine{}, err
	}
	var names []string
	for _, m := range machines {
		if Sees(who, m, now) {
			names = append(names, m.Name)
		}
	}
	advice := "ask its custodian for a grant"
	if len(names) > 0 {
		advice = suggest(ref, names, "you can see")
	}
	return store.Machine{}, proto.Errorf(proto.CodeNotFound, "there is no machine %q that you can see; %s", echo(ref), advice)
}

func findMember(tx store.Tx, ref string) (proto.Member, error) {
	m, found, err := tx.Member(ref)
	if err != nil || found {
		return m, err
	}
	members, err := tx.Members()
	if err != nil {
		return m, err
	}
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	return m, proto.Errorf(proto.CodeNotFound, "nobody in the team is called %q; %s", echo(ref), suggest(ref, names, "its members are"))
}

func echo(input string) string { return proto.Clean(input, maxEcho) }

// suggest offers the names that are near a mistyped one or, if none is, all of them after lead.
func suggest(typed string, names []string, lead string) string {
	typed = store.NameKey(echo(typed))
	near := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		name = store.NameKey(name)
		return !strings.Contains(name, typed) && distance([]rune(name), []rune(typed)) > min(2, len(typed)/2)
	})
	if len(near) > 0 {
		return "did you mean " + list(near, " or ") + "?"
	}
	return lead + " " + list(names, ", ")
}

func list(names []string, separator string) string {
	size := 0
	for i, name := range names {
		if size += len(name) + len(separator); size > maxList {
			return fmt.Sprintf("%s (and %d more)", strings.Join(names[:i], separator), len(names)-i)
		}
	}
	return strings.Join(names, separator)
}

// distance counts the insertions, deletions and replacements that turn a into b.
func distance(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
