package proto_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto"
)

func sampleCode() proto.JoinCode {
	return proto.JoinCode{Secret: "s3cret", Server: proto.Endpoint{URL: "https://team.example:7433/p", Pin: strings.Repeat("ab", 32)}}
}

func TestACodeSurvivesPasting(t *testing.T) {
	for _, want := range []proto.JoinCode{sampleCode(), {Secret: "s", Server: proto.Endpoint{URL: "http://127.0.0.1:1"}}} {
		text := want.String()
		for _, pasted := range []string{text, strings.ToUpper(text), " '" + text + "'\n", "“" + text[:20] + "\r\n  " + text[20:] + "”"} {
			if got, err := proto.ParseJoinCode(pasted); err != nil || got != want {
				t.Errorf("%q gave %+v, %v", pasted, got, err)
			}
		}
	}
}

func TestEverySlipInACodeIsNoticed(t *testing.T) {
	text := sampleCode().String()
	slips := []string{text + "a", text + strings.Repeat(" ", 5000)}
	for i := range text {
		slips = append(slips, text[:i], text[:i]+text[i+1:], text[:i]+"a"+text[i+1:], text[:i]+"b"+text[i+1:])
	}
	for _, slip := range slips {
		if _, err := proto.ParseJoinCode(slip); slip != text && proto.CodeOf(err) != proto.CodeInvalid {
			t.Errorf("%q gave %v", slip, err)
		}
	}
}

func FuzzParseJoinCode(f *testing.F) {
	f.Add(sampleCode().String())
	f.Add("purser1aaaaaaa")
	f.Fuzz(func(t *testing.T, text string) {
		code, err := proto.ParseJoinCode(text)
		if err != nil {
			return
		}
		if again, err := proto.ParseJoinCode(code.String()); err != nil || again != code {
			t.Fatalf("%+v came back as %+v, %v", code, again, err)
		}
	})
}

func TestAnErrorKeepsItsCodeWhenWrapped(t *testing.T) {
	err := fmt.Errorf("attaching: %w", proto.Errorf(proto.CodeDenied, "needs %s", "control"))
	if got := *proto.AsError(err); got != (proto.Error{Code: proto.CodeDenied, Message: "attaching: needs control"}) {
		t.Errorf("got %+v", got)
	}
	if proto.CodeOf(errors.New("plain")) != proto.CodeFailed || proto.CodeOf(nil) != "" || proto.AsError(nil) != nil {
		t.Error("a plain error or nil has the wrong code")
	}
}
