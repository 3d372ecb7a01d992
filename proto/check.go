package proto

// Verdict says how a Check went.
type Verdict string

// The verdicts. A warning is something that works, but may not as the person expects.
const (
	Sound   Verdict = "ok"
	Warning Verdict = "warning"
	Fault   Verdict = "fault"
)

// Check is one line of the report of `purser doctor`.
type Check struct {
	Topic   string  `json:"topic"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Fix is empty only for one that is Sound.
	Fix string `json:"fix,omitempty"`
}
