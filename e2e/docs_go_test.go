package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The manual's Go is type-checked against the real API. A block that starts with "package" is a whole
// program. Any other is a fragment, with these rules:
//
//   - It is statements, declarations or one expression, and needs no imports.
//   - It can use what earlier fragments on its page declare, and the names in the prelude.
//   - Any other name stands for something of the reader's, such as fetchUser. But a name before a dot must
//     be known, so that a wrong package is noticed.
//   - Unused variables are fine, and so is a return of any values.
const prelude = `package docs

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/seawall-go/seawall"
)

var (
	eng               *seawall.Engine
	cmd, users        *seawall.Command
	ctx               context.Context
	err               error
	logger            *slog.Logger
	mux               *http.ServeMux
	w                 http.ResponseWriter
	r, req            *http.Request
	db                *sql.DB
	registry          *prometheus.Registry
	fetchUser         func(context.Context) (User, error)
	guest             User
	store             interface{ Prices(context.Context, []string) (map[string]int, error) }
)

type User struct {
	ID   int
	Name string
}
`

var (
	// forgiven matches the errors that come only from a fragment being out of its context.
	forgiven = regexp.MustCompile(`^declared and not used|and not used$|is not used$|^missing return|^(too many|not enough) return values|` +
		`in return statement|redeclared in this block|^\s*other declaration of|already declared`)
	undefinedName = regexp.MustCompile(`^undefined: (\w+)$`)
	declaration   = regexp.MustCompile(`(?m)^(?:func (?:\(.*?\) )?\w+[(\[]|type |import )(?:.*[{(](?: *//.*)?\n(?s:.*?)^[})].*|.*)\n`)
)

func TestDocsGoCompiles(t *testing.T) {
	c := newCompiler(t)
	for _, page := range manual(t, "go") {
		for _, err := range c.checkPage(page) {
			t.Error(err)
		}
	}
}

func TestDocsCheckNoticesMistakes(t *testing.T) {
	c := newCompiler(t)
	for text, want := range map[string]string{
		"seawall.Config{Timout: time.Second}":                    "page.md:3: unknown field Timout",
		"seawall.Undo(ctx)":                                      "undefined: seawall.Undo",
		"seawal.New(nil)":                                        "undefined: seawal",
		"eng.Define(1, seawall.Config{})":                        "cannot use 1",
		"user := seawall.Do(ctx, users, fetchUser)":              "assignment mismatch",
		"if err != nil {":                                        "expected",
		"a := eng.Commands()\n```\n```go\na.Run()":               "page.md:6: a.Run undefined",
		"func f() {\n\teng.Stop()\n}":                            "page.md:4: eng.Stop undefined",
		"package main\nfunc main() { seawall.New(nil).Close() }": "undefined: seawall",
	} {
		assert.ErrorContains(t, errors.Join(c.checkPage(examplesIn("page.md", "\n```go\n"+text+"\n```\n"))...), want)
	}
}

// A compiler can import any package that one of the modules uses.
type compiler struct {
	files    *token.FileSet
	importer types.Importer
	byName   map[string][]string // import paths: ours first, and then the shortest
}

func newCompiler(t *testing.T) *compiler {
	c := &compiler{files: token.NewFileSet(), byName: map[string][]string{}}
	moduleOf := map[string]string{}
	for _, module := range []string{"..", ".", "../bench", "libraries"} {
		out, err := goList(module, "-e", "-deps", "-test", "-f", "{{if not .ForTest}}{{.Name}} {{.ImportPath}}{{end}}", "std", "./...")
		require.NoError(t, err)
		for line := range strings.Lines(out) {
			name, path, _ := strings.Cut(strings.TrimSpace(line), " ")
			if moduleOf[path] == "" && !strings.Contains(path, "internal") && !strings.HasPrefix(path, "vendor/") {
				moduleOf[path], c.byName[name] = module, append(c.byName[name], path)
			}
		}
	}
	for _, paths := range c.byName {
		slices.SortFunc(paths, func(a, b string) int {
			return cmp.Or(strings.Count(b, "seawall-go")-strings.Count(a, "seawall-go"), len(a)-len(b), cmp.Compare(a, b))
		})
	}
	c.importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) {
		export, err := goList(cmp.Or(moduleOf[path], ".."), "-export", "-f", "{{.Export}}", path)
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(export))
	})
	return c
}

func goList(dir string, args ...string) (string, error) {
	var complaint strings.Builder
	list := exec.Command("go", append([]string{"list", "-C", dir}, args...)...)
	list.Stderr = &complaint
	out, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &complaint)
	}
	return string(out), nil
}

// checkPage makes one function of a page's fragments, each in a block within the one before.
func (c *compiler) checkPage(page []example) (errs []error) {
	var imports, declarations, statements, ends string
	for _, e := range page {
		at := func(offset int) string {
			return fmt.Sprintf("\n//line %s:%d\n", e.page, e.line+strings.Count(e.text[:offset], "\n"))
		}
		if strings.HasPrefix(e.text, "package ") {
			_, found := c.check(at(0) + e.text)
			errs = append(errs, found...)
			continue
		}
		statements, ends = statements+"{", ends+"}"
		done := 0
		for _, m := range declaration.FindAllStringIndex(e.text, -1) {
			if text := e.text[m[0]:m[1]]; strings.HasPrefix(text, "import ") {
				imports += at(m[0]) + text
			} else {
				declarations += at(m[0]) + text
			}
			statements, done = statements+at(done)+e.text[done:m[0]], m[1]
		}
		statements += at(done) + e.text[done:]
	}
	body := declarations + "\nfunc _() error {" + statements + ends + "}"

	// The first pass finds the names of packages, as those that are undefined before a dot.
	members, _ := c.check("package docs\n"+imports+body, prelude)
	for name, used := range members {
		imports += c.importFor(name, used)
	}
	members, found := c.check("package docs\n"+imports+body, prelude)
	for _, err := range found {
		typeErr, _ := errors.AsType[types.Error](err)
		if name := undefinedName.FindStringSubmatch(typeErr.Msg); !forgiven.MatchString(typeErr.Msg) && (name == nil || members[name[1]] != nil) {
			errs = append(errs, err)
		}
	}
	return errs
}

// importFor imports the package of that name which has the most of the members, if there is any.
func (c *compiler) importFor(name string, members []string) (line string) {
	least := len(members) + 1
	for _, path := range c.byName[name] {
		pkg, err := c.importer.Import(path)
		if err != nil {
			continue
		}
		missing := slices.DeleteFunc(slices.Clone(members), func(member string) bool { return pkg.Scope().Lookup(member) != nil })
		if len(missing) < least {
			line, least = fmt.Sprintf("\nimport %q\n", path), len(missing)
		}
	}
	return line
}

// check returns a package's errors, and what is selected from each name that it does not declare.
func (c *compiler) check(sources ...string) (members map[string][]string, errs []error) {
	var files []*ast.File
	for _, source := range sources {
		file, err := parser.ParseFile(c.files, "", source, parser.SkipObjectResolution)
		if err != nil {
			return nil, []error{err}
		}
		files = append(files, file)
	}
	undefined := map[token.Pos]bool{}
	config := types.Config{Importer: c.importer, Error: func(err error) {
		typeErr, _ := errors.AsType[types.Error](err)
		undefined[typeErr.Pos], errs = undefinedName.MatchString(typeErr.Msg), append(errs, err)
	}}
	_, _ = config.Check("docs", c.files, files, nil) // Error has seen them all
	members = map[string][]string{}
	for node := range ast.Preorder(files[0]) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok && undefined[name.Pos()] {
				members[name.Name] = append(members[name.Name], selector.Sel.Name)
			}
		}
	}
	return members, errs
}
