package hystrix

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/limit"
)

// extensions are those that Spring looks for, with the lowest precedence first.
var extensions = []string{".yaml", ".yml", ".properties"}

// A folder reads the files beside a Spring file. A nil one has no files.
type folder struct {
	main string
	// read returns no data and no error for a file that does not exist.
	read     func(path string) ([]byte, error)
	profiles int // that have been looked for
	bytes    int // read so far
}

// stem is the main file's path without its extension.
func (f *folder) stem() string { return strings.TrimSuffix(f.main, filepath.Ext(f.main)) }

// profile returns the documents of a profile's own files, such as application-prod.yml.
func (f *folder) profile(r *report, name string) (documents []*document) {
	if f == nil || len(name) > limit.ProfileNameBytes || strings.ContainsAny(name, `/\`) {
		return nil
	}
	if f.profiles++; f.profiles > limit.ProfileFiles {
		r.Warn(0, "only the first %d profiles have their own files read", limit.ProfileFiles)
		return nil
	}
	for _, extension := range extensions {
		own := newReport(f.stem() + "-" + name + extension)
		for _, d := range f.documents(own) {
			d.profile, documents = name, append(documents, d)
		}
		r.Include(own.Report)
	}
	return documents
}

// documents reads r's file, which may be missing or have only comments.
func (f *folder) documents(r *report) []*document {
	data, err := f.read(r.File)
	switch f.bytes += len(data); {
	case err != nil:
		r.Fail(0, "%s", strings.TrimPrefix(err.Error(), r.File+": "))
		return nil
	case len(data) == 0:
		return nil
	case f.bytes > limit.ConfigBytes:
		r.Fail(0, "the files beside %s are together over the limit of %d bytes", filepath.Base(f.main), limit.ConfigBytes)
		return nil
	}
	var documents []*document
	if text := r.Decode(data); source.IsProperties(r.File) {
		documents = r.readProperties(text)
	} else {
		documents = r.flatten(r.Documents(text))
	}
	r.Errors = slices.DeleteFunc(r.Errors, func(p source.Problem) bool { return p.Message == source.OnlyComments })
	for _, d := range documents {
		d.file = r.File
	}
	return documents
}

// unread lists the other files that Spring would read with the main one, if they exist.
func (f *folder) unread() (paths []string) {
	if f == nil {
		return nil
	}
	dir, name := filepath.Split(f.stem())
	stems := []string{f.stem()}
	if base, _, _ := strings.Cut(name, "-"); base == "application" || base == "bootstrap" {
		stems = append(stems, dir+"application", dir+"bootstrap", filepath.Join(dir, "config", "application"))
	}
	for _, stem := range source.Unique(stems) {
		for _, extension := range extensions {
			if path := stem + extension; path != f.main {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// profilesWithHystrix lists the profiles whose own files have a hystrix.* key.
func (f *folder) profilesWithHystrix() (names []string) {
	if f == nil {
		return nil
	}
	dir, stem := filepath.Split(f.stem())
	entries, _ := os.ReadDir(filepath.Clean(dir)) // this only adds to a warning
	for _, entry := range entries {
		name, ok := strings.CutPrefix(entry.Name(), stem+"-")
		if !ok || !slices.Contains(extensions, filepath.Ext(name)) {
			continue
		}
		if f.profiles++; f.profiles > limit.ProfileFiles {
			break
		}
		if slices.ContainsFunc(f.documents(newReport(dir+entry.Name())), (*document).hasHystrix) {
			names = append(names, strings.TrimSuffix(name, filepath.Ext(name)))
		}
	}
	return names
}
