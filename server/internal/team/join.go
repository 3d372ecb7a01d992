package team

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
)

const maxMachines = 10_000 // for each custodian

// Join spends a code. It returns the credentials, and the machine if one was enrolled.
func (t *Team) Join(ctx context.Context, req proto.JoinRequest) (proto.Joined, store.Machine, error) {
	joined := proto.Joined{Team: t.ID}
	var machine store.Machine
	// Anyone can call this, so a bad code is refused without joining the queue of writers.
	err := t.store.View(ctx, func(tx store.Tx) error {
		_, err := liveInvite(tx, req.Secret, t.now())
		return err
	})
	if err != nil {
		return proto.Joined{}, machine, err
	}
	err = t.store.Update(ctx, func(tx store.Tx) error {
		now := t.now()
		invite, err := liveInvite(tx, req.Secret, now)
		if err != nil {
			return err
		}
		var custodian proto.Member
		if invite.Role == "" {
			custodian, err = inviter(tx, invite, req)
		} else {
			joined.Member, joined.Token = &custodian, newSecret("purser_member_")
			custodian, err = admit(tx, invite, req, joined.Token, now)
		}
		if err != nil {
			return err
		}
		if req.Machine != "" {
			token := newSecret("purser_machine_")
			if machine, err = enrol(tx, custodian, req, token, now); err != nil {
				return err
			}
			joined.Machine = &proto.Enrolment{Team: t.ID, ID: machine.ID, Name: machine.Name, Token: token}
		}
		return tx.SpendInvite(invite.Hash)
	})
	if err != nil {
		return proto.Joined{}, store.Machine{}, err
	}
	return joined, machine, nil
}

func liveInvite(tx store.Tx, secret string, now time.Time) (store.Invite, error) {
	invite, found, err := tx.Invite(hash(secret))
	const advice = "ask for a new one from `purser invite`"
	switch {
	case err != nil:
	case !found:
		err = proto.Errorf(proto.CodeUnauthenticated, "that code is unknown to this server; %s", advice)
	case invite.UsesLeft == 0:
		err = proto.Errorf(proto.CodeUnauthenticated, "that code has already been used; %s", advice)
	case !invite.Expires.IsZero() && !now.Before(invite.Expires):
		err = proto.Errorf(proto.CodeUnauthenticated, "that code expired %s ago; %s", proto.FormatDuration(now.Sub(invite.Expires)), advice)
	}
	return invite, err
}

// inviter returns the member for whom a code enrols machines.
func inviter(tx store.Tx, invite store.Invite, req proto.JoinRequest) (proto.Member, error) {
	m, err := findMember(tx, invite.By)
	switch {
	case err != nil:
	case req.Machine == "":
		err = proto.Errorf(proto.CodeInvalid, "that code only enrols a machine; leave out --no-machine")
	case req.As != "" && store.NameKey(req.As) != store.NameKey(m.Name):
		err = proto.Errorf(proto.CodeInvalid, "that code enrols a machine for %s and adds nobody to the team; leave out --as", m.Name)
	}
	return m, err
}

func admit(tx store.Tx, invite store.Invite, req proto.JoinRequest, token string, now time.Time) (proto.Member, error) {
	m := proto.Member{ID: proto.NewID('u'), Name: cmp.Or(invite.Name, req.As, req.DefaultName), Role: invite.Role}
	advice := "choose another with --as NAME"
	switch {
	case m.Name == "":
		return m, proto.Errorf(proto.CodeInvalid, "that code names nobody; say who you are with --as NAME")
	case req.As != "" && store.NameKey(req.As) != store.NameKey(m.Name):
		return m, proto.Errorf(proto.CodeInvalid, "that code is for %s; leave out --as, or ask for a code in your own name", m.Name)
	case invite.Name != "":
		advice = "ask for a code in another name"
	}
	if err := checkMemberName(tx, m.Name, advice); err != nil {
		return m, err
	}
	return m, tx.AddMember(m, hash(token), now)
}

func checkMemberName(tx store.Tx, name, advice string) error {
	if err := proto.CheckName("member", name); err != nil {
		return err
	}
	other, taken, err := tx.Member(name)
	if taken {
		return proto.Errorf(proto.CodeExists, "the team already has a member named %s; %s", other.Name, advice)
	}
	return err
}

func enrol(tx store.Tx, custodian proto.Member, req proto.JoinRequest, token string, now time.Time) (store.Machine, error) {
	if kept, err := tx.MachinesKept(custodian.ID); err != nil {
		return store.Machine{}, err
	} else if kept >= maxMachines {
		return store.Machine{}, proto.Errorf(proto.CodeTooLarge, "%s has %d machines, which is the limit; enrol this one as another member", custodian.Name, maxMachines)
	}
	name, err := freeMachineName(tx, req.Machine, req.AnyMachineName)
	if err != nil {
		return store.Machine{}, err
	}
	m := store.Machine{ID: proto.NewID('m'), Name: name, CustodianID: custodian.ID, CustodianName: custodian.Name, PolicyVersion: 1}
	return m, tx.AddMachine(m, hash(token), now)
}

// freeMachineName returns want or, if that is taken and numbered allows, the first of want-2,
// want-3 and so on that is free.
func freeMachineName(tx store.Tx, want string, numbered bool) (string, error) {
	if err := proto.CheckName("machine", want); err != nil {
		return "", err
	}
	name, stem := want, []rune(want)
	for n := 2; ; n++ {
		if taken, err := tx.MachineNameTaken(name); err != nil || !taken {
			return name, err
		}
		if !numbered {
			return "", proto.Errorf(proto.CodeExists, "the team already has a machine named %s; choose another name with --machine NAME (the code still works)", want)
		}
		suffix := "-" + strconv.Itoa(n)
		name = string(stem[:min(len(stem), proto.MaxName-len(suffix))]) + suffix
	}
}
