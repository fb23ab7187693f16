package source

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// SectionKeys are the keys at the top of a file in Seawall's own format.
var SectionKeys = []string{"version", "defaults", "commands", "bulkheads", "routes"}

// IsSpring tells Spring's YAML from ours.
func IsSpring(name string, roots []*yaml.Node) bool {
	ours := false
	for _, root := range roots {
		for _, p := range Pairs(root) {
			if first, _, _ := strings.Cut(p.Key, "."); first == "hystrix" || first == "spring" || first == "zuul" {
				return true
			}
			ours = ours || slices.Contains(SectionKeys, p.Key)
		}
	}
	name = filepath.Base(name)
	return !ours && (strings.HasPrefix(name, "application") || strings.HasPrefix(name, "bootstrap"))
}

var mavenToken = regexp.MustCompile(`([:-][ \t]+)@([\w.-]+)@`)

// withoutMavenTokens turns each value like @project.version@ into a placeholder. It is not valid YAML,
// but is common in a project's sources, where the build replaces it.
func withoutMavenTokens(text string) string { return mavenToken.ReplaceAllString(text, "$1$${$2}") }
