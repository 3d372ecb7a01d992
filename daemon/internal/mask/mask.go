// Package mask takes secrets of well-known formats out of text. A line of JSON stays one: no match
// holds a quote or a backslash.
package mask

import (
	"bytes"
	"regexp"
	"sync"
)

// rule finds one kind of secret. Its pattern is tried where the text has its start, and its last group, or
// with none the whole match, is the secret.
type rule struct {
	start, kind, pattern string
	// anywhere also tries it in the middle of a word.
	anywhere bool
	compiled func() *regexp.Regexp
}

const privateKey = "private-key"

func rules() []rule {
	const awsSecret = `(?i:secret_?access_?key)[\\"' :=]{1,12}([A-Za-z0-9/+]{40})`
	const basic = `[Bb]asic ([A-Za-z0-9+/]{8,}=*)`
	return []rule{
		{start: "AKIA", kind: "aws-key-id", pattern: `AKIA[A-Z0-9]{16}\b`},
		{start: "ASIA", kind: "aws-key-id", pattern: `ASIA[A-Z0-9]{16}\b`},
		{start: "secret_access", kind: "aws-secret", pattern: awsSecret},
		{start: "SECRET_ACCESS", kind: "aws-secret", pattern: awsSecret},
		{start: "SecretAccess", kind: "aws-secret", pattern: awsSecret},
		{start: "secretAccess", kind: "aws-secret", pattern: awsSecret},
		{start: "GOCSPX-", kind: "google-secret", pattern: `GOCSPX-[\w-]{20,}`},
		{start: "whsec_", kind: "stripe-key", pattern: `whsec_[A-Za-z0-9+/]{20,}=*`},
		{start: "gh", kind: "github-token", pattern: `gh[pousr]_\w{20,}`},
		{start: "github_pat_", kind: "github-token", pattern: `github_pat_\w{22,}`},
		{start: "glpat-", kind: "gitlab-token", pattern: `glpat-[\w.-]{19,}\w`},
		{start: "sk-ant-", kind: "anthropic-key", pattern: `sk-ant-[\w-]{20,}`},
		{start: "sk-", kind: "openai-key", pattern: `sk-(?:(?:proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})`},
		{start: "sk_", kind: "stripe-key", pattern: `sk_(?:live|test)_[A-Za-z0-9]{16,}`},
		{start: "rk_", kind: "stripe-key", pattern: `rk_(?:live|test)_[A-Za-z0-9]{16,}`},
		{start: "xox", kind: "slack-token", pattern: `xox[abeprs]-[A-Za-z0-9-]{10,}`},
		{start: "xapp-", kind: "slack-token", pattern: `xapp-\d-[A-Za-z0-9-]{10,}`},
		{start: "hooks.slack", kind: "slack-webhook", pattern: `hooks\.slack\.com/services/([\w/]{20,})`},
		{start: "AIza", kind: "google-key", pattern: `AIza[\w-]{35}`},
		{start: "ya29.", kind: "google-token", pattern: `ya29\.[\w.-]{20,}`},
		{start: "npm_", kind: "npm-token", pattern: `npm_[A-Za-z0-9]{36,}`},
		{start: "pypi-", kind: "pypi-token", pattern: `pypi-AgE[\w-]{40,}`},
		{start: "hf_", kind: "huggingface-token", pattern: `hf_[A-Za-z0-9]{30,}`},
		{start: "SG.", kind: "sendgrid-key", pattern: `SG\.[\w-]{20,}\.[\w-]{30,}`},
		{start: "AGE-SECRET", kind: "age-key", pattern: `AGE-SECRET-KEY-1[A-Z0-9]{50,}`},
		{start: "eyJ", kind: "jwt", pattern: `eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}`},
		{start: "Bearer ", kind: "bearer-token", pattern: `Bearer ([\w.~+/-]{20,}=*)`},
		{start: "bearer ", kind: "bearer-token", pattern: `bearer ([\w.~+/-]{20,}=*)`},
		{start: "uthorization", kind: "password", pattern: `uthorization[\\"' :=]{1,12}` + basic, anywhere: true},
		{start: "://", kind: "password", pattern: `://[\w.%+-]{0,100}:([^\s"\\/]{1,200})@`, anywhere: true},
		{start: "purser_", kind: "purser-token", pattern: `purser_[a-z]+_[A-Z2-7]{26}`},
		{start: "purser1", kind: "purser-code", pattern: `purser1[a-z2-7]{60,}`},
		{start: "PRIVATE KEY", kind: privateKey, pattern: `PRIVATE KEY(?: BLOCK)?-----`},
	}
}

// byStart has the rules by their first two bytes, so that most of a text costs one look-up a byte.
type byStart struct {
	slot  [1 << 16]uint8
	rules [][]rule
}

var table = sync.OnceValue(func() *byStart {
	t := &byStart{rules: make([][]rule, 1)}
	for _, r := range rules() {
		r.compiled = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^" + r.pattern) })
		slot := &t.slot[int(r.start[0])<<8|int(r.start[1])]
		if *slot == 0 {
			*slot, t.rules = uint8(len(t.rules)), append(t.rules, nil)
		}
		t.rules[*slot] = append(t.rules[*slot], r)
	}
	return t
})

// reach bounds a secret, and a private key with whatever is between its lines.
const reach = 16 << 10

var keyLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\+(?:u[0-9a-fA-F]{4}|[^"])?|"|[A-Za-z0-9+/]{4,}=*`) })

func marker(kind string) []byte { return []byte("[purser-masked:" + kind + "]") }

// Secrets returns text with a marker in place of each secret, and counts them. With none, it returns text itself.
func Secrets(text []byte) (masked []byte, count int) {
	t, copied := table(), 0
	for i := 0; i+1 < len(text); i++ {
		slot := t.slot[int(text[i])<<8|int(text[i+1])]
		if slot == 0 {
			continue
		}
		for _, r := range t.rules[slot] {
			from, to, with := r.find(text, i)
			if with != nil {
				masked, copied, i = append(append(masked, text[copied:from]...), with...), to, to-1
				count++
				break
			}
		}
	}
	if count == 0 {
		return text, 0
	}
	return append(masked, text[copied:]...), count
}

// String is Secrets for a string.
func String(text string) string {
	masked, _ := Secrets([]byte(text))
	return string(masked)
}

// find returns what to replace of a secret whose match starts at i, and with what; nil if there is none.
func (r rule) find(text []byte, i int) (from, to int, with []byte) {
	rest := text[i:min(len(text), i+reach)]
	if len(rest) < len(r.start) || string(rest[:len(r.start)]) != r.start || !r.anywhere && !startsWord(text[:i]) {
		return 0, 0, nil
	}
	match := r.compiled().FindSubmatchIndex(rest)
	if match == nil {
		return 0, 0, nil
	} else if r.kind != privateKey {
		return i + match[len(match)-2], i + match[len(match)-1], marker(r.kind)
	}
	// A key's lines may be numbered, or be strings of their own, so each is taken out by itself.
	body, _, _ := bytes.Cut(rest[match[1]:], []byte("-----END"))
	const fullLine = 28
	found, inKey := false, false
	with = keyLine().ReplaceAllFunc(body, func(run []byte) []byte {
		if inKey = inKey && run[0] != '"'; run[0] == '\\' || run[0] == '"' || len(run) < fullLine && !inKey {
			return run
		}
		found, inKey = true, true // so a short last line goes too, but not the name of the next field
		return marker(r.kind)
	})
	if !found || !bytes.Contains(text[max(i-24, 0):i], []byte("BEGIN ")) {
		return 0, 0, nil
	}
	return i + match[1], i + match[1] + len(body), with
}

// startsWord reports whether what follows some text does. A line break in JSON, and a colour, end in a letter.
func startsWord(before []byte) bool {
	n := len(before)
	if n == 0 {
		return true
	}
	b := before[n-1]
	escaped := func(length int, next byte) bool {
		return n >= length && before[n-length] == '\\' && (next == 0 || before[n-length+1] == next)
	}
	if slashes := n - len(bytes.TrimRight(before, `\`)); slashes%2 == 1 { // it would be an escape's own letter
		return false
	}
	return (b|0x20 < 'a' || b|0x20 > 'z') && (b < '0' || b > '9') || escaped(2, 0) || escaped(6, 'u') ||
		b == 'm' && bytes.HasSuffix(bytes.TrimRight(before[max(n-24, 0):n-1], "0123456789;"), []byte("["))
}
