package attention

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
)

type fixedRules struct{ title, screen Reading }

func (fixedRules) Knows([][]string) bool           { return true }
func (r fixedRules) Read(Scene) (Reading, Reading) { return r.title, r.screen }

// play takes a tracker through steps. One is an OSC 7501 report, or NAME or NAME:ARGUMENT.
func play(steps string) *Tracker {
	now := time.Now()
	t := New(now)
	looks := map[string]Look{
		"secret": {Reading: true, Canonical: true, Cursor: "Passphrase: "},
		"line":   {Reading: true, Canonical: true, Echo: true, Cursor: "Name "},
		"above":  {Reading: true, Canonical: true, Echo: true, Above: "Go on? [y/N]"},
		"cat":    {Reading: true, Canonical: true, Echo: true, Above: "hello"},
		"prose":  {Canonical: true, Echo: true, Cursor: "Go on? [y/N] "},
		"build":  {Canonical: true, Echo: true, Above: "cc a.c"},
		"key":    {Reading: true, Cursor: "Proceed (y/n) "},
		"loop":   {Polling: true, Cursor: "Ok to proceed? (y) "},
		"far":    {Scene: Scene{Job: [][]string{{"ssh", "far"}}}, Polling: true, Cursor: "Checking: "},
		"rm":     {Scene: Scene{Job: [][]string{{"rm", "-i"}}}, Reading: true, Canonical: true, Echo: true, Cursor: "remove f? "},
		"menu":   {Reading: true, Above: "2. Frobnicate"},
		"editor": {Reading: true, Alternate: true, Cursor: ":"},
		"sh":     {Scene: Scene{Job: [][]string{{"-sh"}}}, Reading: true, Canonical: true, Echo: true, Cursor: "$ "},
		"script": {Scene: Scene{Job: [][]string{{"sh", "a.sh"}}}, Reading: true, Canonical: true, Echo: true, Cursor: "name> "},
	}
	for step := range strings.FieldsSeq(steps) {
		name, arg, _ := strings.Cut(step, ":")
		state, hook := proto.State(arg), &proto.Hook{Agent: "agent", Event: "Event", Repeat: name == "remind", Ends: name == "bye"}
		switch name {
		case "wait":
			now = now.Add(longWork)
		case "prompt":
			t.Mark("A", now)
		case "mark":
			t.Mark(arg, now)
		case "reset":
			t.Reset(now)
		case "seen":
			t.Seen(now)
		case "ack":
			t.Acknowledged(now)
		case "typed", "enter", "esc", "arrow":
			t.Typed(map[string]Typing{"typed": Wrote, "enter": Entered, "esc": Cancelled, "arrow": Moved}[name], now)
		case "bell":
			t.Ring("bell", "", now)
		case "notify":
			t.Ring("osc9", "built", now)
		case "kitty":
			t.RingKitty(arg, now)
		case "progress":
			t.Progressed(arg, now)
		case "exit0", "exit1":
			t.Exited(int(name[4]-'0'), now)
		case "say":
			t.Notify(proto.NotifyArgs{State: state, Text: "said"}, now)
		case "hook", "remind", "bye":
			t.Notify(proto.NotifyArgs{State: state, Text: "hooked", Hook: hook}, now)
		case "ask", "use":
			hook.Call, state = arg, map[string]proto.State{"ask": proto.NeedsYou, "use": proto.Working}[name]
			t.Notify(proto.NotifyArgs{State: state, Text: "\x1b[31m" + arg, Hook: hook}, now)
		case "look":
			t.Looked(looks[arg], nil, now)
		case "rules":
			title, screen, _ := strings.Cut(arg, ",")
			t.Looked(Look{}, fixedRules{Reading{State: proto.State(title)}, Reading{State: proto.State(screen)}}, now)
		default:
			t.Report(step, now)
		}
	}
	return &t
}

func TestSignals(t *testing.T) {
	for steps, want := range map[string]string{
		"":                                   "unknown false ",
		"state=working":                      "working false ",
		"state=blocked:kind=permission":      "needs-you true needs permission",
		"state=blocked:kind=novel:msg=aGk=":  "needs-you true hi",
		"state=idle:junk:state=done:other=1": "done true ",
		"state=error:title=Q0k:msg=cmVk":     "failed true CI: red",

		"state=idle state=blocked:id=startup/hooks":                        "needs-you true ",
		"state=idle state=blocked:id=a/b state=clear:id=a":                 "idle false ",
		"state=blocked:id=ab state=clear:id=a":                             "needs-you true ",
		"state=done state=blocked:id=a state=clear":                        "unknown false ",
		"state=working state=done:id=subagent":                             "working false ",
		"state=blocked prompt":                                             "idle false ",
		"state=done prompt":                                                "done true ",
		"state=done reset":                                                 "unknown false ",
		"state=done seen":                                                  "idle false ",
		"state=blocked seen typed":                                         "needs-you true ",
		"state=blocked ack":                                                "needs-you false ",
		"state=blocked ack state=blocked":                                  "needs-you true ",
		"state=working state=bogus msg=aGk state=done:id=a//b":             "working false ",
		"state=working state=done:msg=!!! state=done:msg=G1sySg":           "working false ",
		"state=working state=done:averyveryverylongkey=1":                  "working false ",
		"state=working state=done:id=" + strings.Repeat("a/", 8) + "a":     "working false ",
		"state=working state=done:title=" + strings.Repeat("YWFh", 65):     "working false ",
		"state=working state=done:ignored=" + strings.Repeat("x", 4096-10): "working false ",

		"ask:rm use:ls":        "needs-you true rm",
		"ask:rm use:ls use:rm": "working false rm",

		"bell":               "needs-you true ",
		"notify bell":        "needs-you true built",
		"bell seen":          "needs-you true ",
		"bell typed":         "unknown false ",
		"state=idle bell":    "idle false ",
		"state=done notify":  "done true ",
		"bell state=working": "working false ",

		"kitty:i=1:d=0;CI kitty:i=1:p=body:e=1;cmVk": "needs-you true CI: red",
		"kitty:i=1:d=0;CI":                           "unknown false ",
		"kitty:p=?;":                                 "unknown false ",
		"progress:1;250":                             "working false 100%",
		"progress:3 progress:0":                      "unknown false ",
		"progress:2 prompt":                          "failed true its progress shows an error",

		"say":                     "needs-you true said",
		"say wait prompt seen":    "needs-you true said",
		"prompt say typed":        "idle false ",
		"say:done typed":          "done true said",
		"say:working prompt":      "working false said",
		"say:working wait prompt": "idle false ",
		"say:failed say:unknown":  "unknown false ",
		"state=working say":       "working false ",
		"state=idle say":          "needs-you true said",
		"hook:done say:working":   "working false said",

		// Case 41.
		"hook:done":                              "done true hooked",
		"hook:done seen remind:done bell notify": "idle false ",
		"hook:working remind:done":               "done true hooked",
		"hook:needs-you arrow seen":              "needs-you true hooked",
		"hook:needs-you ack remind:needs-you":    "needs-you false hooked",
		"hook:needs-you enter":                   "working false ",
		"hook:needs-you esc":                     "unknown false ",
		"hook:working esc rules:idle,":           "idle false ",
		"hook:working wait prompt":               "idle false ",
		"hook:failed remind:done":                "failed true hooked",
		"hook:done bye":                          "done true hooked",
		"hook:idle bye bell":                     "needs-you true ",
		"hook:idle rules:idle,needs-you":         "needs-you true ",
		"hook:working rules:,needs-you":          "working false hooked",
		"hook:needs-you state=blocked":           "needs-you true hooked",
		"hook:working state=done":                "done true ",

		"prompt":                                   "idle false ",
		"prompt look:line":                         "idle false ",
		"mark:C mark:D;1 prompt":                   "idle false ",
		"mark:C wait mark:D;0 prompt":              "done true a command finished after 3s",
		"prompt enter wait mark:D;2 prompt":        "failed true a command failed with code 2 after 3s",
		"mark:C wait mark:D;2 prompt seen":         "idle false ",
		"mark:C wait mark:D;130 prompt":            "idle false ",
		"mark:C prompt wait enter mark:D;2 prompt": "idle false ",
		"mark:C notify prompt":                     "needs-you true built",

		// Case 40.
		"mark:C look:secret":                "needs-you true Passphrase:",
		"look:secret typed look:secret":     "needs-you true Passphrase:",
		"look:secret enter":                 "unknown false ",
		"look:secret ack look:secret":       "needs-you false Passphrase:",
		"look:line":                         "needs-you true Name",
		"typed look:line":                   "unknown false ",
		"look:above":                        "needs-you true Go on? [y/N]",
		"look:key":                          "needs-you true Proceed (y/n)",
		"look:script":                       "needs-you true name>",
		"look:loop":                         "needs-you true Ok to proceed? (y)",
		"look:far":                          "unknown false ",
		"prompt look:rm":                    "needs-you true remove f?",
		"mark:C prompt look:far":            "idle false ",
		"typed look:rm":                     "needs-you true remove f?",
		"look:key typed look:rm":            "needs-you true remove f?",
		"say:done look:rm":                  "needs-you true remove f?",
		"state=done look:line":              "done true ",
		"say:working prompt mark:C look:rm": "needs-you true remove f?",
		"state=done progress:2 prompt mark:C look:build": "working false ",
		"prompt look:rm look:sh":                         "idle false ",
		"look:menu":                                      "unknown false ",
		"look:editor":                                    "unknown false ",
		"look:cat":                                       "unknown false ",
		"look:prose":                                     "unknown false ",
		"look:build":                                     "working false ",
		"look:build bell":                                "needs-you true ",
		"state=working look:build look:sh":               "idle false ",
		"state=working look:secret":                      "working false ",

		"rules:working,idle":                   "working false ",
		"rules:idle,working":                   "working false ",
		"rules:,working wait rules:,idle":      "done true it has stopped working",
		"rules:,working wait rules:,idle seen": "idle false ",
		"rules:,working rules:,idle":           "idle false ",
		"rules:,needs-you rules:,":             "unknown false ",

		"state=blocked exit0": "done true exited with code 0",
		"bell exit1 seen":     "failed false exited with code 1",
	} {
		tracker := play(steps)
		if s := tracker.Status; fmt.Sprint(s.State, " ", s.Wanted, " ", s.Message) != want {
			t.Errorf("%.80s: got %+v, want %s", steps, s, want)
		}
		decided := slices.DeleteFunc(tracker.Explain(), func(s proto.Signal) bool { return !s.Decided })
		if (len(decided) == 1) == (tracker.Status.State == proto.Unknown) || (tracker.Token() != "") != tracker.Status.Wanted {
			t.Errorf("%.80s: decided by %+v, with the token %q", steps, decided, tracker.Token())
		}
	}
}

func TestARepeatedSignalKeepsItsPlaceInTheQueue(t *testing.T) {
	began := time.Now()
	tracker := New(began.Add(-time.Hour))
	for i := range 1000 {
		tracker.Report(fmt.Sprint("state=blocked:id=task", i), began.Add(time.Duration(i)*time.Second))
	}
	if !tracker.Status.Since.Equal(began) || len(tracker.Records) != maxRecords {
		t.Errorf("it has waited since %v, with %d records", tracker.Status.Since, len(tracker.Records))
	}
}
