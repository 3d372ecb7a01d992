package team

import (
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/near"
)

// maxEcho bounds what a refusal repeats, in bytes: a refused WebSocket's client reads only the first
// KiB of the answer.
const maxEcho = 80

func echo(input string) string { return proto.Clean(input, maxEcho) }

// listed names a few things after lead, and counts the rest.
func listed(lead string, names []string) string { return near.Suggest("", names, lead) }

func namesOf[T any](list []T, name func(T) string) []string {
	names := make([]string, len(list))
	for i, v := range list {
		names[i] = name(v)
	}
	return names
}

// NoMachine is the answer for a machine that is missing or hidden, to someone who can see those named.
func NoMachine(ref string, visible []string) error {
	advice := "ask its custodian for a grant"
	if len(visible) > 0 {
		advice = near.Suggest(ref, visible, "you can see")
	}
	return proto.Errorf(proto.CodeNotFound, "there is no machine %q that you can see; %s", echo(ref), advice)
}

// freeName returns the first of want, want-2, want-3 and so on that is not taken.
func freeName(want string, taken func(string) (bool, error)) (string, error) {
	name, stem := want, []rune(want)
	for n := 2; ; n++ {
		if is, err := taken(name); err != nil || !is {
			return name, err
		}
		suffix := "-" + strconv.Itoa(n)
		name = string(stem[:min(len(stem), proto.MaxName-len(suffix))]) + suffix
	}
}

func parseRole(typed proto.Role) (proto.Role, error) {
	role := proto.Role(strings.ToLower(string(typed)))
	if role == proto.RoleMember || role.Manages() {
		return role, nil
	}
	advice := near.Suggest(string(role), []string{string(proto.RoleMember), string(proto.RoleAdmin), string(proto.RoleOwner)}, "the roles are")
	return "", proto.Errorf(proto.CodeInvalid, "%q is not a role; %s", echo(string(typed)), advice)
}
