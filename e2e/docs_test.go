package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall/config"
)

// An example is a fenced block in the manual.
type example struct {
	page, language, text string
	line                 int // of its first line of text
}

var fenced = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func examplesIn(page, text string) (examples []example) {
	for _, m := range fenced.FindAllStringSubmatchIndex(text, -1) {
		indent := text[m[2]:m[3]]
		body := strings.ReplaceAll("\n"+text[m[6]:m[7]], "\n"+indent, "\n")[1:]
		examples = append(examples, example{page, text[m[4]:m[5]], body, 1 + strings.Count(text[:m[6]], "\n")})
	}
	return examples
}

// manual returns each page's examples in the given languages.
func manual(t *testing.T, languages ...string) (pages [][]example) {
	paths, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	for _, path := range append(paths, "../README.md") {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		all := examplesIn(strings.TrimPrefix(path, "../"), strings.ReplaceAll(string(data), "\r\n", "\n"))
		if some := slices.DeleteFunc(all, func(e example) bool { return !slices.Contains(languages, e.language) }); len(some) > 0 {
			pages = append(pages, some)
		}
	}
	require.NotEmpty(t, pages)
	return pages
}

func TestDocsConfigFilesOpen(t *testing.T) {
	for _, e := range slices.Concat(manual(t, "yaml", "yml", "properties")...) {
		for _, name := range bareVariable.FindAllStringSubmatch(e.text, -1) {
			t.Setenv(name[1], valueFor(name[1]))
		}
		for _, text := range configFilesIn(t, e) {
			file, err := config.Parse("example."+e.language, []byte(text), nil)
			if err == nil {
				assert.Empty(t, file.Warnings, "%s:%d", e.page, e.line)
			} else if _, asOverride := config.ParseCommand([]byte(text)); asOverride != nil {
				t.Errorf("%s:%d: it is neither a config file:\n%v\nnor one command's settings:\n%v", e.page, e.line, err, asOverride)
			}
		}
	}
}

var bareVariable = regexp.MustCompile(`\$\{(\w+)\}`)

func valueFor(variable string) string {
	switch {
	case strings.Contains(variable, "URL") || strings.Contains(variable, "UPSTREAM"):
		return "http://service.test"
	case strings.HasSuffix(variable, "TIMEOUT"):
		return "2s"
	default:
		return "100"
	}
}

// otherProgramsKey matches a top-level key of Kubernetes, Prometheus or Compose.
var otherProgramsKey = regexp.MustCompile(`(?m)^(apiVersion|spec|containers|scrape_configs|rule_files|groups|services):`)

// configFilesIn returns the example itself or, if it is for another program, the files in its ConfigMaps.
func configFilesIn(t *testing.T, e example) (texts []string) {
	if !otherProgramsKey.MatchString(e.text) {
		return []string{e.text}
	}
	for document := range strings.SplitSeq(e.text, "\n---\n") {
		var object struct{ Data map[string]string }
		assert.NoError(t, yaml.Unmarshal([]byte(document), &object), "%s:%d", e.page, e.line)
		for name, text := range object.Data {
			if ext := filepath.Ext(name); ext == ".yml" || ext == ".yaml" {
				texts = append(texts, text)
			}
		}
	}
	return texts
}
