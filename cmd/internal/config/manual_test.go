package config

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheManualsSettingsLoad(t *testing.T) {
	for _, page := range []string{"attention.md", "chats.md", "console.md", "security.md", "settings.md"} {
		text, err := os.ReadFile(filepath.Join("..", "..", "..", "docs", page))
		if err != nil {
			t.Fatal(err)
		}
		examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(text, -1)
		if len(examples) == 0 {
			t.Errorf("%s shows no settings", page)
		}
		for _, example := range examples {
			if _, err := load(t, string(example[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
