// Package suggest finds what a misspelled word was meant to be.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/seawall-go/seawall/internal/limit"
)

// Nearest returns the known word that was most likely meant, or "" if none is near. It is for a word that
// is known to be wrong.
func Nearest(word string, known []string) (best string) {
	word = word[:min(len(word), limit.NameBytes)]
	least := len(word)/3 + 2
	for _, candidate := range known {
		if d := Distance(word, candidate); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// Distance counts the edits between the plain spellings of two words.
func Distance(a, b string) int { return levenshtein.ComputeDistance(Plain(a), Plain(b)) }

// Plain drops what differs between camelCase, snake_case and kebab-case.
func Plain(word string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(word, "_", ""), "-", ""))
}
