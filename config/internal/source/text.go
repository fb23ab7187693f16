package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/seawall-go/seawall/internal/limit"
)

// Decode returns data as text, or "" after an error.
func (r *Report) Decode(data []byte) string {
	if len(data) > limit.ConfigBytes {
		r.Fail(0, "the file is over the limit of %d bytes", limit.ConfigBytes)
		return ""
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err == nil && strings.Contains(text, "\x00") {
		err = errors.New("the file has zero bytes in it: it is damaged, or is not UTF-8 text")
	}
	if err == nil && countItems(text) > limit.ConfigItems {
		err = fmt.Errorf("the file is over the limit of %d lines and items", limit.ConfigItems)
	}
	if err != nil {
		r.Fail(0, "%v", err)
		return ""
	}
	return text
}

// countItems bounds the work of parsing text, without parsing it: every value follows one of these marks.
func countItems(text string) int {
	n := -strings.Count(text, "\r\n")
	for _, mark := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- ", "? "} {
		n += strings.Count(text, mark)
	}
	return n
}

// Documents returns the roots of the YAML in text, or nil after an error.
func (r *Report) Documents(text string) []*yaml.Node {
	roots, err := decodeYAML(text)
	if err != nil && json.Valid([]byte(text)) {
		text = jsonAsYAML(text)
		roots, err = decodeYAML(text)
	}
	if err != nil && tabbedBlank.MatchString(text) {
		text = tabbedBlank.ReplaceAllStringFunc(text, strings.NewReplacer("\t", " ").Replace)
		roots, err = decodeYAML(text)
	}
	if err != nil && mavenToken.MatchString(text) {
		if built, builtErr := decodeYAML(withoutMavenTokens(text)); builtErr != nil || IsSpring(r.File, built) {
			roots, err = built, builtErr
		}
	}
	switch {
	case len(r.Errors) > 0:
	case err != nil:
		r.syntaxError(err, text)
	case len(roots) == 0:
		r.Fail(0, OnlyComments)
	case r.withinLimits(roots):
		return roots
	}
	return nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// jsonAsYAML rewrites what valid JSON can have and the YAML parser refuses: the escape "\/", surrogate
// pairs, and tabs as indentation. The lines stay the same.
func jsonAsYAML(text string) string {
	return jsonString.ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(quoted string) string {
		var s string
		_ = json.Unmarshal([]byte(quoted), &s) // it is valid
		return strconv.Quote(s)
	})
}

// OnlyComments is the error of a file that says nothing.
const OnlyComments = "the file is empty, or has only comments"

// IsProperties reports whether a file's name is that of Java's properties.
func IsProperties(name string) bool { return strings.EqualFold(filepath.Ext(name), ".properties") }
