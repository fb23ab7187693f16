package filewatch_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/internal/filewatch"
)

const soon = 3 * filewatch.Interval

// A rig watches a file, and accepts any version that does not say "bad".
type rig struct {
	t    *testing.T
	path string
	told chan string
}

func watch(t *testing.T, path string) *rig {
	r := &rig{t, path, make(chan string, 100)}
	w, err := filewatch.Start(path, 100, func(data []byte, err error) error {
		if err != nil {
			r.told <- "error: " + err.Error()
			return err
		}
		if r.told <- string(data); strings.Contains(string(data), "bad") {
			return errors.New("bad")
		}
		return nil
	})
	require.NoError(t, err)
	t.Cleanup(w.Close)
	<-r.told
	return r
}

func watchText(t *testing.T, text string) *rig {
	path := filepath.Join(t.TempDir(), "file")
	write(t, path, text)
	return watch(t, path)
}

func write(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func (r *rig) replace(text string) {
	write(r.t, r.path+".new", text)
	require.NoError(r.t, os.Rename(r.path+".new", r.path))
}

// after returns what the watcher said in that time.
func (r *rig) after(d time.Duration) (told []string) {
	time.Sleep(d)
	synctest.Wait()
	for len(r.told) > 0 {
		told = append(told, <-r.told)
	}
	return told
}

func TestFollowsEveryWayOfSaving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchText(t, "a=1\nb=1\n")
		assert.Empty(t, r.after(time.Minute))

		write(t, r.path, "a=2\nb=1\n")
		assert.Equal(t, []string{"a=2\nb=1\n"}, r.after(soon))

		r.replace("a=3")
		assert.Equal(t, []string{"a=3"}, r.after(soon), "a rename is trusted to be whole")

		require.NoError(t, os.Rename(r.path, r.path+"~"))
		assert.Empty(t, r.after(filewatch.Interval), "a moment's absence is no error")
		write(t, r.path, "a=4\n")
		assert.Equal(t, []string{"a=4\n"}, r.after(soon))

		require.NoError(t, os.Remove(r.path))
		assert.Len(t, r.after(time.Minute), 1, "a lasting one is told once")
		write(t, r.path, "a=4\n")
		assert.Equal(t, []string{"a=4\n"}, r.after(soon))
	})
}

func TestFollowsAConfigMapsSymlinkSwap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, longAgo := t.TempDir(), time.Now().Add(-time.Hour)
		publish := func(version string) {
			file := filepath.Join(dir, version, "file")
			write(t, file, version)
			require.NoError(t, os.Chtimes(file, longAgo, longAgo)) // so only the file's identity differs
			require.NoError(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
			require.NoError(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		}
		publish("v1")
		require.NoError(t, os.Symlink("..data/file", filepath.Join(dir, "file")))
		r := watch(t, filepath.Join(dir, "file"))
		for _, version := range []string{"v2", "v3"} {
			publish(version)
			assert.Equal(t, []string{version}, r.after(soon))
		}
	})
}

func TestAVersionThatLooksCutShortIsAnError(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"a=1\n", "", "empty"},
		{"a=1\n", " \r\n", "empty"},
		{"a=15000\n", "a=15", "middle of a line"},
		{"a=15000\r\n", "b=1\r\na=25", "middle of a line"},
		{"a:\n  b: 1\n", "a:\n", "ends with a colon"},
		{"a=1\nb=1\n# end\n", "a=1\nb=2\nc=3\nd=4\n", `no longer ends with the line "# end"`},
		{"a=1\n", strings.Repeat("\n", 101), "limit of 100 bytes"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := watchText(t, c.before)
			write(t, r.path, c.after)
			told := r.after(time.Minute)
			require.Len(t, told, 1)
			assert.Regexp(t, "^error: .*"+c.want, told[0])
		})
	}
}

func TestAWriterThatPausesBetweenLinesIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchText(t, "a=1\nb=1\nc=1\n")
		for _, part := range []string{"a=2\n", "a=2\nb=2\n"} {
			write(t, r.path, part)
			assert.Empty(t, r.after(filewatch.Patience))
		}
		write(t, r.path, "a=2\nb=2\nc=2\n")
		assert.Equal(t, []string{"a=2\nb=2\nc=2\n"}, r.after(soon))

		write(t, r.path, "a=2\n")
		assert.Equal(t, []string{"a=2\n"}, r.after(filewatch.Patience+soon), "lines can be removed on purpose")
	})
}

func TestAWriteInPlaceIsKnownAfterARefusedRename(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchText(t, "a=1\n")
		r.replace("bad\n")
		require.Len(t, r.after(soon), 1)
		write(t, r.path, "a=25")
		assert.Contains(t, r.after(soon)[0], "middle of a line")
	})
}

func TestAnEndMarkProvesAFileWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchText(t, "a=1\nb=1\n# end\n")
		write(t, r.path, "a=1\n# end")
		assert.Equal(t, []string{"a=1\n# end"}, r.after(soon))
	})
}

func TestVersionsAreComparedWithTheLastAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchText(t, "a=1\n")
		write(t, r.path, "a=1\nbad\n# end\n")
		assert.Len(t, r.after(time.Minute), 1)
		write(t, r.path, "a=1\n")
		assert.Equal(t, []string{"a=1\n"}, r.after(soon))
	})
}

func TestStartFailsIfTheFirstVersionDoes(t *testing.T) {
	for path, want := range map[string]string{t.TempDir(): "not a regular file", filepath.Join(t.TempDir(), "absent"): "absent"} {
		_, err := filewatch.Start(path, 100, func(_ []byte, err error) error { return err })
		assert.ErrorContains(t, err, want)
	}
}
