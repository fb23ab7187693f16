package label

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/seawall-go/seawall/internal/limit"
)

// An Operation says what a call does, as a short path from the general to the particular. Its labels may
// be any text, since [Clean] is applied wherever they are shown.
type Operation []string

// Folded stands for a segment of a path that names a thing, and not an action.
const Folded = "/:id"

// maxWord is the length of the longest segment that is shown. Longer ones are often tokens.
const maxWord = 24

// String writes the labels with spaces between them, and joins those that are segments of one path, as in
// "POST /pay/:id/confirm".
func (o Operation) String() string {
	var text strings.Builder
	for i, label := range o[:min(len(o), limit.OperationLabels)] {
		if i > 0 && (!strings.HasPrefix(label, "/") || !strings.HasPrefix(o[i-1], "/")) {
			text.WriteByte(' ')
		}
		text.WriteString(Clean(label))
	}
	return text.String()
}

// HTTP returns the operation of a request to urlPath, which has no query. Each segment that is not a short
// plain word becomes [Folded], so that ids share one label and secrets are not shown.
func HTTP(method, urlPath string) Operation {
	if method == "" {
		method = "GET" // as net/http takes it
	}
	o := append(make(Operation, 0, limit.OperationLabels), method)
	for rest := urlPath; len(rest) > 1 && len(o) < limit.OperationLabels; {
		segment := rest
		if end := strings.IndexByte(rest[1:], '/'); end >= 0 {
			segment = rest[:end+1]
		}
		if rest = rest[len(segment):]; !isPlain(strings.TrimPrefix(segment, "/")) {
			segment = Folded
		}
		o = append(o, segment)
	}
	if len(o) == 1 {
		return append(o, "/")
	}
	return o
}

// isPlain reports whether a segment is like "orders", "line-items", "getUser", "search.json" or "v2".
func isPlain(word string) bool {
	if ext := path.Ext(word); slices.Contains([]string{".json", ".xml", ".html", ".php", ".aspx"}, ext) {
		word = strings.TrimSuffix(word, ext)
	}
	if len(word) == 2 && word[0] == 'v' && unicode.IsDigit(rune(word[1])) {
		return true
	}
	owed := 0 // small letters that must follow a capital, as they seldom do throughout a random token
	for _, c := range word {
		switch {
		case 'a' <= c && c <= 'z':
			owed = max(owed-1, 0)
		case owed > 0:
			return false
		case 'A' <= c && c <= 'Z':
			owed = 2
		case c != '-' && c != '_':
			return false
		}
	}
	return owed == 0 && len(word) <= maxWord
}

// Hash returns a name such as "#3fa2b19c" for a tenant that is known by a credential. Every process gives
// the same name. It is too short to give a random credential away, but it can confirm a guess.
func Hash(credential string) string {
	sum := sha256.Sum256([]byte(credential))
	return "#" + hex.EncodeToString(sum[:4])
}

// Clean makes a label fit to show: one line of printable text, cut at [limit.LabelBytes].
func Clean(label string) string {
	if len(label) > limit.LabelBytes {
		label = strings.ToValidUTF8(label[:limit.LabelBytes], "") + "…"
	}
	return strings.Map(func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return ' '
	}, strings.ToValidUTF8(label, "?"))
}
