// Package joining is the ways into a team: hosting one, joining one, and the codes that let a person,
// a machine or a device in.
package joining

import (
	"context"
	"strconv"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/view"
)

// Roles is a field of the roles that the person can give.
func Roles(env *view.Env) *form.Choice {
	roles := []string{string(proto.RoleMember), string(proto.RoleAdmin)}
	if env.Me().Role == proto.RoleOwner {
		roles = append(roles, string(proto.RoleOwner))
	}
	return form.NewChoice("Role", roles...)
}

// RoleNote says what a role allows.
func RoleNote(role proto.Role) form.Note {
	switch role {
	case proto.RoleOwner:
		return form.Warn("An owner can do all that an admin can, and can change or remove other owners, you included.")
	case proto.RoleAdmin:
		return form.Warn("An admin manages members and groups, can revoke any grant, and can reach a group's grants by joining it.")
	}
	return form.Note{Text: "A member reaches nothing of yours until you grant it."}
}

// Invite is the command that makes a code for a new member.
func Invite(env *view.Env) view.Command {
	return view.Opens(env.WhyNotManager("invite"), func() view.Dialog {
		name, role := form.NewText("Their name", ""), Roles(env)
		f := codeForm(env, "Invite someone", []form.Field{name, role}, func() (proto.InviteRequest, string, error) {
			request := proto.InviteRequest{Name: name.Trimmed(), Role: proto.Role(role.Value())}
			if request.Name == "" {
				return request, "", proto.Errorf(proto.CodeInvalid, "type the name that they will have in the team")
			}
			return request, "Have " + request.Name + " run this:", nil
		})
		f.Notes = func() []form.Note { return []form.Note{RoleNote(proto.Role(role.Value()))} }
		return f
	})
}

// Enrol is the command that makes a code for more of the person's machines.
func Enrol(env *view.Env) view.Command {
	return view.Opens(env.WhyNoServer(), func() view.Dialog {
		uses := form.NewText("Machines", "1")
		f := codeForm(env, "Enrol more machines", []form.Field{uses}, func() (proto.InviteRequest, string, error) {
			n, err := strconv.Atoi(uses.Trimmed())
			if err != nil || n < 1 {
				return proto.InviteRequest{}, "", proto.Errorf(proto.CodeInvalid, "%q is not a number of machines; write 1 or more", uses.Trimmed())
			}
			return proto.InviteRequest{Machine: true, Uses: n}, "Run this on each machine:", nil
		})
		f.Notes = form.Says(form.Note{Text: "You are the custodian of each. None gets a member's credential, so none can reach the others."})
		return f
	})
}

// AddDevice is the command that makes a code to sign the person in somewhere else.
func AddDevice(env *view.Env) view.Command {
	return view.Opens(env.WhyNoServer(), func() view.Dialog {
		f := codeForm(env, "Sign in another device", nil, func() (proto.InviteRequest, string, error) {
			return proto.InviteRequest{Device: true}, "Run this on the other device:", nil
		})
		f.Notes = form.Says(form.Warn("Whoever uses the code is you, on all of your machines."))
		return f
	})
}

// codeForm adds the code's lifetime to fields. read returns what they ask for, and the words to put above the code.
func codeForm(env *view.Env, title string, fields []form.Field, read func() (proto.InviteRequest, string, error)) *form.Form {
	lifetime := form.NewText("Valid for", proto.FormatDuration(proto.DefaultInviteTTL))
	return &form.Form{Title: title, Verb: "make a code", Fields: append(fields, lifetime), Submit: func() view.Outcome {
		request, lead, err := read()
		if err != nil {
			return view.Outcome{Err: err}
		}
		ttl, err := proto.ParseDuration(lifetime.Value())
		if request.TTLSeconds = ttl.Seconds(); err != nil {
			return view.Outcome{Err: err}
		}
		return view.Outcome{Doing: "making a code", Work: func(ctx context.Context) view.Outcome {
			invite, err := env.Client.Invite(ctx, request)
			if err != nil {
				return view.Outcome{Err: err}
			}
			return view.Outcome{Open: invitePage{env, invite, lead}}
		}}
	}}
}

// Join is the command that spends a code, and makes its team the current context.
func Join(env *view.Env) view.Command {
	return view.Opens("", func() view.Dialog {
		code, name := form.NewText("Code", ""), form.NewText("Context", "")
		code.Placeholder, name.Placeholder = "paste it", "the server's host name"
		return &form.Form{
			Title: "Join a team", Verb: "join", Fields: []form.Field{code, name},
			Notes: form.Says(form.Note{Text: "This machine is enrolled there, unless it is in a team already. Nobody reaches it until you grant it."}),
			Submit: func() view.Outcome {
				code, options := code.Value(), client.JoinOptions{Context: name.Trimmed()}
				return view.Outcome{Doing: "joining", Work: func(ctx context.Context) view.Outcome {
					me, err := env.Client.Join(ctx, code, options)
					return view.Done(err, "joined the team at "+me.Server.URL)
				}}
			},
		}
	})
}
