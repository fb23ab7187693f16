package limits

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/limit"
)

// fill adds entries to head until one more would pass the limit on bytes or on lines.
func fill(head string, entry func(i int) string) []byte {
	text := bytes.NewBufferString(head)
	for i, lines := 0, strings.Count(head, "\n"); ; i++ {
		next := entry(i)
		if lines += strings.Count(next, "\n"); lines > limit.ConfigItems || text.Len()+len(next) > limit.ConfigBytes {
			return text.Bytes()
		}
		text.WriteString(next)
	}
}

func TestOurLargestFile(t *testing.T) {
	underCap(t, 2000, func(t *testing.T) {
		file, err := config.Parse("seawall.yml", fill("commands:\n", func(i int) string { return fmt.Sprintf("  c-%06d:\n    timeout: 2s\n", i) }), nil)
		require.NoError(t, err)
		require.Equal(t, limit.ConfigItems/2-1, len(file.Commands()))
	})
}

func TestTheLargestProperties(t *testing.T) {
	underCap(t, 1300, func(t *testing.T) {
		text := fill("", func(i int) string { return fmt.Sprintf("hystrix.command.c%d.fallback.enabled=false\n", i) })
		file, err := config.Parse("hystrix.properties", text, nil)
		require.NoError(t, err)
		require.Equal(t, bytes.Count(text, []byte("\n")), len(file.Commands()))
	})
}

func TestTheMostAliasesAndNesting(t *testing.T) {
	underCap(t, 600, func(t *testing.T) {
		// Each alias stands for 1,000 keys, of about 190 bytes each when they are spelled in full.
		aliased := func(aliases int) []byte {
			text := bytes.NewBufferString("hystrix.command.default.fallback.enabled: false\nbase: &base ")
			text.WriteString(strings.Repeat("{a: ", limit.ConfigDepth-4) + "{")
			for i := range 1000 {
				fmt.Fprintf(text, "key%03d: x, ", i)
			}
			text.WriteString(strings.Repeat("}", limit.ConfigDepth-3) + "\n")
			for i := range aliases {
				fmt.Fprintf(text, "copy%03d: *base\n", i)
			}
			return text.Bytes()
		}
		_, err := config.Parse("application.yml", aliased(690), nil)
		require.NoError(t, err)
		_, err = config.Parse("application.yml", aliased(710), nil)
		require.ErrorContains(t, err, "limit")
	})
}

func TestTheMostProfileFiles(t *testing.T) {
	underCap(t, 400, func(t *testing.T) {
		dir, options := t.TempDir(), new(config.Options)
		write := func(name string, from int) {
			var text bytes.Buffer
			for i := range 1000 {
				fmt.Fprintf(&text, "hystrix.command.c%d.fallback.enabled: false\n", from+i)
			}
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o600))
		}
		write("application.yml", 0)
		for i := range limit.ProfileFiles {
			options.Profiles = append(options.Profiles, fmt.Sprint("p", i))
			write(fmt.Sprintf("application-p%d.yml", i), 1000*i)
		}
		file, err := config.Load(filepath.Join(dir, "application.yml"), options)
		require.NoError(t, err)
		require.Equal(t, 1000*limit.ProfileFiles, len(file.Commands()))
	})
}
