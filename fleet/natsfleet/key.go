package natsfleet

import (
	"fmt"
	"net/url"
	"strings"
)

// Key is the key in the bucket that holds a command's settings. It is the name, with each byte that NATS
// does not allow there written as "=" and two hex digits.
func Key(command string) string {
	var key strings.Builder
	for i, b := range []byte(command) {
		switch {
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9', b == '-', b == '_', b == '/',
			b == '.' && i > 0 && i < len(command)-1 && command[i-1] != '.':
			key.WriteByte(b)
		default:
			fmt.Fprintf(&key, "=%02X", b)
		}
	}
	return key.String()
}

// commandOf takes only what Key would write, so that no command has two keys.
func commandOf(key string) (string, error) {
	command, err := url.PathUnescape(strings.ReplaceAll(key, "=", "%"))
	if err != nil {
		return "", fmt.Errorf(`"=" must be followed by two hex digits: %w`, err)
	}
	if Key(command) != key {
		return "", fmt.Errorf("the key for %q is %s", command, Key(command))
	}
	return command, nil
}
