package source

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/seawall-go/seawall"
)

// CheckText refuses text in which decoding had to replace bytes. That is harmless only in a comment.
func CheckText(text string) error {
	if strings.ContainsRune(text, utf8.RuneError) {
		return fmt.Errorf("%.60q has bytes that are not UTF-8: save the file as UTF-8", text)
	}
	return nil
}

// CheckName holds a name to the engine's rules, which are the same for commands, bulkheads and groups.
func CheckName(name string) error {
	if name == "" {
		return errors.New("the name is empty")
	}
	_, err := seawall.Config{Group: name}.Resolve()
	if bad, ok := errors.AsType[*seawall.SettingError](err); ok {
		return errors.New("this " + bad.Problem)
	}
	return CheckText(name)
}

// Nearly reports whether one slip of the fingers, at most, turns a into b. It is stricter than
// suggest.Nearest, because an entry may rightly be for a command that does not exist yet, as "shard2"
// beside "shard1".
func Nearly(a, b string) bool {
	const shortest = 4
	long := max(len(a), len(b)) >= shortest
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if a == b {
		return true
	}
	oneEdit, swapped := len(a) <= 1 && len(b) <= 1, len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return long && (oneEdit || swapped) && !strings.ContainsAny(a+b, "0123456789")
}
