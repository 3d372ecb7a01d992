package daemon

import "github.com/purserhq/purser/daemon/internal/rules"

// Rules are the title and screen rules in force. The nil Rules are the built-in ones.
type Rules struct{ set *rules.Set }

// Files returns the files in force, each with a user's amendments.
func (r *Rules) Files() []*RuleFile { return r.inForce().Files() }

func (r *Rules) inForce() *rules.Set {
	if r == nil {
		return nil
	}
	return r.set
}

// RuleFile holds the rules for one program.
type RuleFile = rules.File

// Rule is one of a file's.
type Rule = rules.Rule

// ParseRules reads a user's file of rules. An error names the line.
func ParseRules(path string, text []byte) (*RuleFile, error) { return rules.Parse(path, text) }

// NewRules lays a user's files over the built-in ones.
func NewRules(user []*RuleFile) *Rules { return &Rules{rules.NewSet(user)} }

// BuiltInRules returns the text of a built-in file.
func BuiltInRules(name string) (string, bool) { return rules.BuiltIn(name) }
