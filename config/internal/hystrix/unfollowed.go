package hystrix

import (
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/suggest"
)

// An outsideSetting is a setting of Spring, Feign or Archaius that could change a Hystrix value in Java,
// and that Seawall does not follow. Keys are as squash writes them.
type outsideSetting struct {
	prefix string
	// ifFalse means that it matters only if it is false. Otherwise it matters unless prefix+"enabled" is.
	ifFalse bool
	effect  string
}

const (
	otherSource = "it can bring in Hystrix properties from elsewhere"
	hystrixOff  = "in Java it turns Hystrix off for some calls, but here their commands are still guarded"
)

var outsideSettings = []outsideSetting{
	{prefix: "springconfigimport", effect: otherSource},
	{prefix: "springconfiglocation", effect: otherSource},
	{prefix: "springconfigadditionallocation", effect: otherSource},
	{prefix: "springconfigname", effect: otherSource},
	{prefix: "springapplicationjson", effect: otherSource},
	{prefix: "springcloudconfig", effect: otherSource},
	{prefix: "springcloudconsulconfig", effect: otherSource},
	{prefix: "springcloudkubernetesconfig", effect: otherSource},
	{prefix: "springcloudnacosconfig", effect: otherSource},
	{prefix: "springcloudvault", effect: otherSource},
	{prefix: "springcloudzookeeperconfig", effect: otherSource},
	{prefix: "apollobootstrap", effect: otherSource},
	{prefix: "archaiusconfigurationsource", effect: otherSource},
	{prefix: "netflixconfigurationpropertiesnextload", effect: otherSource},
	{prefix: "@next", effect: otherSource},

	{prefix: "feignhystrixenabled", ifFalse: true, effect: hystrixOff},
	{prefix: "feigncircuitbreakerenabled", ifFalse: true, effect: hystrixOff},
	{prefix: "springcloudopenfeigncircuitbreakerenabled", ifFalse: true, effect: hystrixOff},
	{prefix: "springcloudcircuitbreakerenabled", ifFalse: true, effect: hystrixOff}, // spring.cloud.circuit.breaker.enabled
	{prefix: "springcloudcircuitbreakerhystrixenabled", ifFalse: true, effect: hystrixOff},
}

// squash drops what differs between a key and its environment variable.
func squash(key string) string { return strings.ReplaceAll(suggest.Plain(key), ".", "") }

// outsideSettingsIn returns the first property of each outside setting that matters.
func outsideSettingsIn(properties iter.Seq[property], values *scope) map[outsideSetting]property {
	found, disabled := map[outsideSetting]property{}, map[outsideSetting]bool{}
	for p := range properties {
		if strings.HasPrefix(p.key, Prefix) {
			continue
		}
		key := squash(p.key)
		i := slices.IndexFunc(outsideSettings, func(s outsideSetting) bool { return strings.HasPrefix(key, s.prefix) })
		if i < 0 || p.value == "" || strings.HasPrefix(key, "springcloudconfigserver") {
			continue
		}
		s, isFalse := outsideSettings[i], false
		if s.ifFalse || key == s.prefix+"enabled" {
			text, _ := values.expand(p.value)
			on, _ := parseFlag(text)
			isFalse = on < 0
			disabled[s] = isFalse != s.ifFalse
		}
		if _, ok := found[s]; !ok || s.ifFalse && isFalse {
			found[s] = p
		}
	}
	for s := range found {
		if disabled[s] {
			delete(found, s)
		}
	}
	return found
}

// warnOfUnfollowed warns of each key, file and environment variable that could change a Hystrix value in
// Java, and does not here. It runs after the placeholders have been resolved.
func (r *report) warnOfUnfollowed(values *scope, folder *folder, kinds []kind) {
	for s, p := range outsideSettingsIn(allProperties(values.documents), values) {
		r.WarnAt(p.place(), "%.300s is not followed: %s", p.key, s.effect)
	}

	for _, path := range folder.unread() {
		if key := keyThatMatters(folder.documents(newReport(path)), values); key != "" {
			r.Warn(0, "%s is not read, but Spring would read it too, and it sets %.300s", path, key)
		}
	}

	var environment []property
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		if values.variables[name] {
			continue
		}
		environment = append(environment, property{key: name, value: value})
		if key := squash(name); isZuulKey(key) || slices.ContainsFunc(kinds, func(k kind) bool { return k.hasSquashed(key) }) {
			r.Warn(0, "the environment variable %.300s is not followed: only a placeholder reads the environment", name)
		}
	}
	for s, p := range outsideSettingsIn(slices.Values(environment), values) {
		r.Warn(0, "the environment variable %.300s is not followed: %s", p.key, s.effect)
	}
}

// keyThatMatters returns a key of the documents that could change a Hystrix value, or "".
func keyThatMatters(documents []*document, values *scope) string {
	properties := allProperties(documents)
	outside := outsideSettingsIn(properties, values)
	for p := range properties {
		key := suggest.Plain(p.key)
		if strings.HasPrefix(key, Prefix) || strings.HasPrefix(key, "spring.profiles.") || isZuulKey(squash(key)) || values.asked[key] {
			return p.key
		}
		for _, found := range outside {
			if found == p {
				return p.key
			}
		}
	}
	return ""
}

func (k kind) hasSquashed(key string) bool {
	return strings.HasPrefix(key, squash(k.prefix)) &&
		slices.ContainsFunc(k.table, func(known knownProperty) bool { return strings.HasSuffix(key, squash(known.name)) })
}

// warnOfNoHystrix names the profiles under which there would be some Hystrix properties.
func (r *report) warnOfNoHystrix(skipped []*document, folder *folder) {
	inactive := folder.profilesWithHystrix()
	for _, d := range skipped {
		if list := d.condition().value; d.hasHystrix() && list != "" {
			inactive = append(inactive, list)
		}
	}
	const message = "no hystrix.* key applies, so every command gets Hystrix's defaults"
	if inactive = source.Unique(inactive); len(inactive) == 0 {
		r.Warn(0, message)
		return
	}
	r.Warn(0, message+"; there are some under these profiles, which are not active: %.60q", inactive[:min(len(inactive), 10)])
}
