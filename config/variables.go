package config

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall/config/internal/source"
)

// fromEnvironment is the resolver for our own format. It also takes the shell's ${NAME:-default}.
func fromEnvironment(name string, byDefault *string) (value string, final bool, err error) {
	switch value, set := os.LookupEnv(name); {
	case value == "" && byDefault != nil:
		return strings.TrimPrefix(*byDefault, "-"), false, nil
	case !set:
		return "", false, fmt.Errorf("${%.60s} is not set in the environment, and has no default", name)
	default:
		return value, true, nil
	}
}

// variables expands the placeholders in the values of our own YAML, after it has been parsed, so that no
// variable can change the file's structure.
type variables struct {
	// unexpanded has, by line, why a value was left as it is written.
	unexpanded map[int]string
	// doubted has, by line, advice on a value that looks like another program's variable.
	doubted map[int]string
	// entries are the names under commands and bulkheads. Keys are not expanded, so neither is a value that refers to one.
	entries map[string]bool
}

func newVariables(root *yaml.Node) variables {
	v := variables{map[int]string{}, map[int]string{}, map[string]bool{}}
	for _, section := range source.Pairs(root) {
		if section.Key == "commands" || section.Key == "bulkheads" {
			for _, entry := range source.Pairs(section.Value) {
				v.entries[entry.Key] = true
			}
		}
	}
	return v
}

// expand returns a copy of n, since an alias can share a node with a fallback, which is sent to clients
// as it is written. key and line are those of n's key.
func (v variables) expand(n *yaml.Node, key string, line int, inRoutes bool) *yaml.Node {
	expanded := *source.Target(n)
	if expanded.Kind == yaml.ScalarNode && !v.entries[expanded.Value] {
		if advice := adviceOn(expanded.Value, variableDoubts); advice != "" {
			v.doubted[line] = advice
		}
		switch text, err := source.Expand(expanded.Value, fromEnvironment); {
		case err != nil:
			v.unexpanded[line] = err.Error()
		case key == "name" && text == "" && expanded.Value != "":
			v.unexpanded[line] = "the name would be empty"
		default:
			expanded.Value = text
		}
	}
	expanded.Content = slices.Clone(expanded.Content)
	for i, child := range expanded.Content {
		if expanded.Kind == yaml.SequenceNode {
			expanded.Content[i] = v.expand(child, key, child.Line, inRoutes)
		} else if i%2 == 1 {
			keyNode := expanded.Content[i-1]
			if name := source.Target(keyNode).Value; !inRoutes || name != "fallback" {
				expanded.Content[i] = v.expand(child, name, keyNode.Line, inRoutes || name == "routes")
			}
		}
	}
	expanded.Line = n.Line
	return &expanded
}

// report explains the values that were left as they are written, or are doubted. Such a value is an error only
// if it is not valid as it stands, because "$" can be part of a name or of a URL's path.
func (v variables) report(r *report) {
	for line, why := range v.unexpanded {
		v.doubted[line] = why + ", so the value stays as it is written"
	}
	for _, line := range source.SortedKeys(v.doubted) {
		if slices.ContainsFunc(r.Errors, func(p Problem) bool { return p.Line == line }) {
			r.Fail(line, "%s", cmp.Or(v.unexpanded[line], v.doubted[line]))
		} else {
			r.Warn(line, "%s", v.doubted[line])
		}
	}
}
