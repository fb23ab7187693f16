package config_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/limit"
)

func samples(t testing.TB) map[string]string {
	texts := map[string]string{}
	for _, name := range []string{"seawall.yml", "application.yml", "hystrix.properties"} {
		data, err := os.ReadFile("testdata/" + name)
		require.NoError(t, err)
		texts[name] = string(data)
	}
	return texts
}

func TestFilesAsPeopleSaveThemReadAsCleanOnes(t *testing.T) {
	replace := func(pattern, with string) func(string) string {
		return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
	}
	for variant, save := range map[string]func(string) string{
		"CRLF":            replace(`\n`, "\r\n"),
		"CR":              replace(`\n`, "\r"),
		"byte-order mark": replace(`^`, "\ufeff"),
		"trailing spaces": replace(`([^\\\n])\n`, "$1 \t \n"),
		"tabbed blanks":   replace(`(?m)^(#[^-].*)?$`, "\t$1"),
		"spaced values":   replace(`(=|: )`, " $1  "),
		"no last break":   replace(`\n$`, ""),
		"UTF-8 comment":   replace(`^#`, "# délai – 超时"),
		"Latin-1 comment": replace(`^#`, "# d\xe9lai \x85 \x96"),
		"UTF-16": func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return text
		},
	} {
		for name, text := range samples(t) {
			t.Run(variant+" "+name, func(t *testing.T) {
				if variant == "spaced values" {
					text = strings.ReplaceAll(text, `"name": `, `"name":`) // that one is inside a value
				}
				saved := parse(t, name, save(text))
				assert.Empty(t, saved.Warnings)
				assert.Equal(t, parse(t, name, text).Explain(), saved.Explain())
			})
		}
	}
}

func TestLimits(t *testing.T) {
	bomb := "hystrix: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	nested := func(depth int) string { return "spring: " + strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	parse(t, "a.yml", nested(limit.ConfigDepth-1))
	longKey := "spring:\n  ? " + strings.Repeat("k", 1<<20) + "\n  : [" + strings.Repeat("0,", 1000) + "]"

	for _, c := range []struct{ text, want string }{
		{strings.Repeat("#", limit.ConfigBytes+1), "over the limit of 16777216 bytes"},
		{nested(limit.ConfigDepth), "deeper than the limit of 100 levels"},
		{nested(limit.ConfigItems), "depth"},
		{"spring: [" + strings.Repeat("0,", limit.ConfigItems) + "]", "over the limit of 1000000 lines and items"},
		{"spring:" + strings.Repeat("\r- - 0", limit.ConfigItems/2), "lines and items"},
		{"commands: &a {<<: *a}", "deeper than the limit"},
		{bomb, "aliases expanded"},
		{longKey, "aliases expanded"},
	} {
		_, err := config.Parse("a.yml", []byte(c.text), nil)
		assert.ErrorContains(t, err, c.want)
	}

	var typos strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&typos, "hystrix.command.c%d.timeout=1\n", i)
	}
	warnings := parse(t, "a.properties", typos.String()).Warnings
	require.Len(t, warnings, limit.ConfigProblems+1)
	assert.Contains(t, warnings[limit.ConfigProblems].Message, "more problems")
}

// FuzzParse holds that whatever is accepted can be used by a command of any name.
func FuzzParse(f *testing.F) {
	for name, text := range samples(f) {
		f.Add(text, strings.HasSuffix(name, ".properties"))
	}
	f.Fuzz(func(t *testing.T, text string, isProperties bool) {
		file, err := config.Parse(map[bool]string{true: "a.properties", false: "a.yml"}[isProperties], []byte(text), nil)
		if err != nil {
			return
		}
		for _, section := range file.Explain() {
			var none seawall.Config
			_, err := file.Command(strings.TrimPrefix(section.Title, "command "), none, none).Resolve()
			require.NoError(t, err)
		}
	})
}
