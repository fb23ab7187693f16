package hystrix

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall/config/internal/source"
)

// flatten gives each value its full key, as Spring does, so that nested and dotted keys are the same.
func (r *report) flatten(roots []*yaml.Node) []*document {
	documents := make([]*document, len(roots))
	for i, root := range roots {
		documents[i] = new(document)
		for _, p := range source.Pairs(root) {
			documents[i].add(p.Key, p.Line, p.Value)
			if strings.HasPrefix(p.Key, source.NoBreakSpace) {
				r.Warn(p.Line, source.NoBreakAdvice)
			}
			if p.Key == "defaults" || p.Key == "commands" || p.Key == "bulkheads" {
				r.Warn(p.Line, "%s is ignored: a file with a hystrix or spring key is not read as Seawall's own", p.Key)
			}
		}
	}
	return documents
}

func (d *document) add(key string, line int, n *yaml.Node) {
	switch {
	case n.Kind == yaml.MappingNode:
		for _, p := range source.Pairs(n) {
			if strings.HasPrefix(p.Key, "[") {
				d.add(key+p.Key, p.Line, p.Value)
			} else {
				d.add(key+"."+p.Key, p.Line, p.Value)
			}
		}
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			d.add(key+"["+strconv.Itoa(i)+"]", item.Line, source.Target(item))
		}
	case source.IsNull(n):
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
