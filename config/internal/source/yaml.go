package source

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall/internal/limit"
)

// nodeBytes is what a node counts for against the limit on expansion, apart from its text.
const nodeBytes = 32

// Text that is copied from a web page often has these in place of spaces.
const (
	NoBreakSpace  = "\u00a0"
	NoBreakAdvice = "this line has a no-break space (U+00A0) where YAML needs an ordinary one"
)

// decodeYAML returns the root of each document that has one.
func decodeYAML(text string) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !IsNull(root) {
			roots = append(roots, root)
		}
	}
}

// tabbedBlank matches a tab on a line that is blank or only a comment. YAML allows it, but not its parser.
var tabbedBlank = regexp.MustCompile(`(?m)^ *\t[ \t]*(?:#|\r|$)`)

var bareInBrackets = regexp.MustCompile(`^[^"'#]*(?:^|\s)[\[{][^"'#]*\$\{`)

var syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// syntaxError reports the parser's error, and points out any likely cause that is hard to see.
func (r *Report) syntaxError(err error, text string) {
	place := append(syntaxLine.FindStringSubmatch(err.Error()), "", "")
	at, _ := strconv.Atoi(place[1])
	r.Fail(at, "this is not valid YAML: %s", strings.TrimPrefix(err.Error(), place[0]))
	for i, line := range strings.Split(text, "\n") {
		switch content := strings.TrimLeft(line, " "); {
		case strings.HasPrefix(content, "\t") && strings.TrimSpace(content) != "":
			r.Fail(i+1, "this line is indented with a tab, but YAML needs spaces")
		case strings.HasPrefix(content, NoBreakSpace) || strings.Contains(content, ":"+NoBreakSpace):
			r.Fail(i+1, NoBreakAdvice)
		case strings.HasPrefix(content, "//"):
			r.Fail(i+1, `a comment must start with "#", not "//"`)
		case bareInBrackets.MatchString(line):
			r.Fail(i+1, "between brackets or braces, a value with ${...} must be in quotes")
		case strings.HasPrefix(line, "```"):
			r.Fail(i+1, "this line is a Markdown fence: remove it")
		case strings.ContainsFunc(line, func(c rune) bool { return unicode.IsControl(c) && !unicode.IsSpace(c) }):
			r.Fail(i+1, "this line has a control character, as when text has been through the wrong encoding")
		default:
			continue
		}
		return
	}
}

// An extent is the size of a node with its aliases expanded.
type extent struct{ nodes, bytes, depth int }

// withinLimits measures the documents without expanding them, so that later walks need no guards.
func (r *Report) withinLimits(roots []*yaml.Node) bool {
	_, ok := r.measure(&yaml.Node{Content: roots}, 0, map[*yaml.Node]extent{})
	return ok
}

func (r *Report) measure(n *yaml.Node, depth int, anchored map[*yaml.Node]extent) (extent, bool) {
	line := n.Line
	n = Target(n)
	e, known := anchored[n]
	if depth+e.depth > limit.ConfigDepth {
		r.Fail(line, "the nesting is deeper than the limit of %d levels", limit.ConfigDepth)
		return e, false
	}
	if known {
		return e, true
	}
	e = extent{nodes: 1, bytes: nodeBytes + len(n.Value)}
	for i, child := range n.Content {
		c, ok := r.measure(child, depth+1, anchored)
		if !ok {
			return e, false
		}
		if n.Kind == yaml.MappingNode && i%2 == 1 { // the key is spelled out for each value under it
			c.bytes += int(min(int64(len(Target(n.Content[i-1]).Value))*int64(c.nodes/2+1), limit.ConfigExpandedBytes))
		}
		e = extent{e.nodes + c.nodes, e.bytes + c.bytes, max(e.depth, c.depth+1)}
		if e.bytes > limit.ConfigExpandedBytes {
			r.Fail(child.Line, "with its keys in full and any aliases expanded, the file is over the limit of %d bytes", limit.ConfigExpandedBytes)
			return e, false
		}
	}
	if n.Anchor != "" {
		anchored[n] = e
	}
	return e, true
}

// Target is n or, if n is an alias, what it stands for.
func Target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// IsNull reports whether n is an empty value.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// A Pair is one entry of a mapping.
type Pair struct {
	Key   string
	Line  int
	Value *yaml.Node
}

// Pairs lists a mapping's own entries, and then those that "<<" merges in and that it does not replace.
func Pairs(mapping *yaml.Node) []Pair {
	if mapping.Kind != yaml.MappingNode {
		return nil
	}
	list := make([]Pair, 0, len(mapping.Content)/2)
	var merged []*yaml.Node
	for entry := range slices.Chunk(mapping.Content, 2) {
		switch key, value := Target(entry[0]), Target(entry[1]); {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge" && value.Kind == yaml.MappingNode:
			merged = append(merged, value)
		default:
			list = append(list, Pair{key.Value, entry[0].Line, value})
		}
	}
	if merged == nil {
		return list
	}
	taken := map[string]bool{}
	for _, p := range list {
		taken[p.Key] = true
	}
	for _, source := range merged {
		for _, p := range Pairs(Target(source)) {
			if !taken[p.Key] {
				list, taken[p.Key] = append(list, p), true
			}
		}
	}
	return list
}
