package attention

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSignals(t *testing.T) {
	// A step is an OSC 7501 report, or the name of another signal.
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
		"state=blocked prompt":                                             "unknown false ",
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

		"bell":               "needs-you true ",
		"notify bell":        "needs-you true built",
		"bell seen":          "needs-you true ",
		"bell typed":         "unknown false ",
		"state=idle bell":    "needs-you true ",
		"state=done notify":  "done true ",
		"bell state=working": "working false ",

		"state=blocked exit0": "done true exited with code 0",
		"bell exit1 seen":     "failed false exited with code 1",
	} {
		now := time.Now()
		tracker := New(now)
		for step := range strings.FieldsSeq(steps) {
			if signal, ok := map[string]func(time.Time){
				"prompt": tracker.Prompt, "reset": tracker.Reset, "seen": tracker.Seen, "typed": tracker.Answered, "ack": tracker.Acknowledged,
				"bell": func(now time.Time) { tracker.Ring("bell", "", now) }, "notify": func(now time.Time) { tracker.Ring("osc9", "built", now) },
				"exit0": func(now time.Time) { tracker.Exited(0, now) }, "exit1": func(now time.Time) { tracker.Exited(1, now) },
			}[step]; ok {
				signal(now)
			} else {
				tracker.Report(step, now)
			}
		}
		if s := tracker.Status; fmt.Sprint(s.State, " ", s.Wanted, " ", s.Message) != want {
			t.Errorf("%.80s: got %+v, want %s", steps, s, want)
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
