package mask

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil { // the command line overrides these
		os.Exit(2)
	}
	os.Exit(m.Run())
}

// The samples are put together here, so that no scanner takes this file for a leak. Each has Q7Q7 in its secret part.
func samples() []string {
	fill := func(n int) string { return strings.Repeat("Q7", n/2) }
	key := "-----BEGIN RSA PRIVATE" + " KEY-----\n     2→" + fill(64) + "\n     3→" + fill(30) + "==\n-----END RSA PRIVATE KEY-----"
	return []string{
		"AKIA" + fill(16), "ASIA" + fill(16), "aws_secret_access_key = " + fill(40), "AWS_SECRET_ACCESS_KEY=" + fill(40), `"SecretAccessKey": "` + fill(40) + `"`,
		"ghp_" + fill(36), "github_pat_" + fill(82), "glpat-" + fill(20), "sk-ant-api03-" + fill(90), "sk-proj-" + fill(100), "sk-" + fill(48), "sk_live_" + fill(24), "rk_live_" + fill(24),
		"xoxb-1234-" + fill(24), "xapp-1-" + fill(24), "https://hooks.slack.com/services/T0/B0/" + fill(24), "AIza" + fill(34) + "x", "ya29." + fill(60), "npm_" + fill(36),
		"pypi-AgE" + fill(60), "hf_" + fill(34), "SG." + fill(22) + "." + fill(42), "AGE-SECRET-KEY-1" + fill(58), "eyJ" + fill(20) + ".eyJ" + fill(20) + "." + fill(40),
		"Authorization: Bearer " + fill(30), "authorization: bearer " + fill(30), "Authorization: Basic " + fill(20), "postgres://app:" + fill(8) + "@db/app",
		`{"authorization": "Basic ` + fill(20) + `"}`, `secretAccessKey: "` + fill(40), "aws configure set aws_secret_access_key " + fill(40), "GOCSPX-" + fill(28), "whsec_" + fill(32), "postgres://u:p@" + fill(8) + "@db",
		"purser_member_" + fill(26), "purser1" + strings.Repeat("q7", 40), key, key[:len(key)-40], strings.NewReplacer("     2→", "", "     3→", "").Replace(key),
	}
}

func TestEachSecretIsMaskedWhereverItIsAndJSONStaysWhole(t *testing.T) {
	around := rapid.SampledFrom([]string{"", " ", "\n", "\t", "\"", "\\ ", "=", "é ", "\x1b[1;31m", "\r\n", "<", "'"})
	for _, secret := range samples() {
		rapid.Check(t, func(t *rapid.T) {
			text := around.Draw(t, "before") + secret + around.Draw(t, "after")
			depth := rapid.IntRange(1, 2).Draw(t, "depth") // a call's arguments are JSON in a string
			for range depth {
				encoded, _ := json.Marshal([]string{text, "kept"})
				text = string(encoded)
			}
			masked, count := Secrets([]byte(text))
			if count != 1 || strings.Contains(strings.ToUpper(string(masked)), "Q7Q7") {
				t.Fatalf("%d were masked, leaving %s", count, masked)
			}
			for range depth {
				var pair []string
				if err := json.Unmarshal(masked, &pair); err != nil || pair[1] != "kept" {
					t.Fatalf("%s: %v", masked, err)
				}
				masked = []byte(pair[0])
			}
		})
	}
}

func TestOrdinaryTextIsLeft(t *testing.T) {
	for _, text := range []string{
		"risk-assessmentsforthewholeteam2026", "task-0123456789012345678901234567890123", "https://example.com:8443/a@b", "git@example.com:a/b.git", "Bearer TOKEN",
		"ASIAN markets", `if strings.HasPrefix(s, "-----BEGIN PRIVATE KEY-----") {`, "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", "sk-learn",
	} {
		if masked := String(text); masked != text {
			t.Errorf("%s became %s", text, masked)
		}
	}
}
