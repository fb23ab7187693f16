package hystrix

import (
	"strings"

	"github.com/magiconair/properties"

	"github.com/seawall-go/seawall/config/internal/source"
)

// readProperties hands the parser one entry at a time, because it keeps no line numbers, and so that a
// malformed entry that is none of our business can be passed over.
func (r *report) readProperties(text string) []*document {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	documents, empty := []*document{{}}, true
	for i := 0; i < len(lines); i++ {
		first, entry := i+1, strings.TrimSpace(lines[i])
		if entry == "#---" || entry == "!---" {
			documents = append(documents, new(document))
		}
		if entry == "" || strings.ContainsAny(entry[:1], "#!=:") {
			continue
		}
		var joined []byte
		for ; continues(lines[i]) && i+1 < len(lines); i++ {
			joined = append(joined, strings.TrimSuffix(trimIndent(lines[i]), `\`)...)
		}
		parsed, err := loader.LoadBytes(append(joined, trimIndent(lines[i])...))
		if empty = false; err != nil {
			if strings.HasPrefix(entry, Prefix) {
				r.Fail(first, "a backslash here starts no valid escape")
			}
			continue
		}
		for _, key := range parsed.Keys() {
			value, _ := parsed.Get(key)
			documents[len(documents)-1].set(key, value, first)
		}
	}
	if empty && len(r.Errors) == 0 {
		r.Fail(0, source.OnlyComments)
	}
	return documents
}

// continues reports whether line ends in a backslash that is not itself escaped.
func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

func trimIndent(line string) string { return strings.TrimLeft(line, " \t\f\u00a0\ufeff") }
