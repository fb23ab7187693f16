package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/source"
)

func (f *File) explainRoute(route Route) Section {
	from, fallback := at(route.line).Describe(f.name), "-"
	switches := map[seawall.Switch]string{0: "-", seawall.On: "on", seawall.Off: "off"}
	if r := route.Fallback; r != nil {
		fallback = strings.Join(append([]string{fmt.Sprintf("status %d, %d bytes", r.Status, len(r.Body))}, r.Methods...), ", also ")
	}
	files := slices.DeleteFunc([]string{route.TLS.CA, route.TLS.Cert, route.TLS.Key}, func(path string) bool { return path == "" })
	return Section{"route " + route.Name, []Setting{
		{"host", cmp.Or(route.Host, "-"), from},
		{"prefix", route.Prefix, from},
		{"strip_prefix", strconv.FormatBool(route.StripPrefix), from},
		{"upstream", route.Hosts() + route.Upstream.EscapedPath(), from},
		{"fallback", fallback, from},
		{"failures", describeStatuses(route.Failures), from},
		{"guard", switches[cmp.Or(route.Guard, seawall.On)], from},
		{"host_header", cmp.Or(route.HostHeader, "-"), from},
		{"silence", describeWait(route.Silence), from},
		{"idle_timeout", describeWait(route.IdleTimeout), from},
		{"tenant_header", cmp.Or(route.TenantHeader, "-"), from},
		{"priority", route.Priority.String(), from},
		{"internal", switches[route.Internal], from},
		{"idempotent", strconv.FormatBool(route.Idempotent), from},
		{"tls", cmp.Or(strings.Join(files, ", "), "-"), from},
	}}
}

func describeWait(wait time.Duration) string {
	switch wait {
	case 0:
		return "-"
	case seawall.Off:
		return "off"
	default:
		return wait.String()
	}
}

// describeStatuses writes a whole hundred as the file can, such as 5xx.
func describeStatuses(codes []int) string {
	if codes == nil {
		return "-"
	}
	text := fmt.Sprint(source.Unique(slices.Clone(codes)))
	for _, class := range []string{"4xx", "5xx"} {
		all, _ := parseStatuses(class)
		text = strings.Replace(text, strings.Trim(fmt.Sprint(all), "[]"), class, 1)
	}
	return strings.ReplaceAll(text, " ", ", ")
}
