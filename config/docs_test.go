package config_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualsSamplesLoadAndEveryKeyIsInIt(t *testing.T) {
	var manual string
	for _, page := range []string{"configuration", "hystrix"} {
		data, err := os.ReadFile("../docs/" + page + ".md")
		require.NoError(t, err)
		manual += string(data)
	}
	samples := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(manual, -1)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		file := parse(t, "sample.yml", sample[1])
		assert.Empty(t, file.Warnings)
		for _, section := range file.Explain() {
			for _, setting := range section.Settings {
				assert.True(t, regexp.MustCompile("`"+setting.Key+"`").MatchString(manual), setting.Key)
			}
		}
	}
}
