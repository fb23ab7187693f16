package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// isSpring tells Spring's YAML from ours.
func isSpring(name string, roots []*yaml.Node) bool {
	ours := false
	for _, root := range roots {
		for _, p := range pairs(root) {
			if first, _, _ := strings.Cut(p.key, "."); first == "hystrix" || first == "spring" || first == "zuul" {
				return true
			}
			ours = ours || slices.Contains(sectionKeys, p.key)
		}
	}
	name = filepath.Base(name)
	return !ours && (strings.HasPrefix(name, "application") || strings.HasPrefix(name, "bootstrap"))
}

var mavenToken = regexp.MustCompile(`([:-][ \t]+)@([\w.-]+)@`)

// withoutMavenTokens turns each value like @project.version@ into a placeholder. It is not valid YAML,
// but is common in a project's sources, where the build replaces it.
func withoutMavenTokens(text string) string { return mavenToken.ReplaceAllString(text, "$1$${$2}") }

// flatten gives each value its full key, as Spring does, so that nested and dotted keys are the same.
func (r *report) flatten(roots []*yaml.Node) []*document {
	documents := make([]*document, len(roots))
	for i, root := range roots {
		documents[i] = new(document)
		for _, p := range pairs(root) {
			documents[i].add(p.key, p.line, p.value)
			if strings.HasPrefix(p.key, noBreakSpace) {
				r.warn(p.line, noBreakAdvice)
			}
			if p.key == "defaults" || p.key == "commands" || p.key == "bulkheads" {
				r.warn(p.line, "%s is ignored: a file with a hystrix or spring key is not read as Seawall's own", p.key)
			}
		}
	}
	return documents
}

func (d *document) add(key string, line int, n *yaml.Node) {
	switch {
	case n.Kind == yaml.MappingNode:
		for _, p := range pairs(n) {
			if strings.HasPrefix(p.key, "[") {
				d.add(key+p.key, p.line, p.value)
			} else {
				d.add(key+"."+p.key, p.line, p.value)
			}
		}
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			d.add(key+"["+strconv.Itoa(i)+"]", item.Line, target(item))
		}
	case isNull(n):
		d.set(key, "", line)
	default:
		d.set(key, javaScalar(n), line)
	}
}

// javaScalar gives an integer in decimal. To Spring's YAML 1.1, 0x10 is 16 and 010 is 8.
func javaScalar(n *yaml.Node) string {
	if n.Tag == "!!int" && strings.HasPrefix(n.Value, "0") {
		if number, err := strconv.ParseInt(n.Value, 0, 64); err == nil {
			return strconv.FormatInt(number, 10)
		}
	}
	return n.Value
}
