package feed

import (
	"maps"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/setting"
)

// An Override is a [seawall.Override], as the feed and the controls show it.
type Override struct {
	Command string `json:"command"`
	// Settings has the keys and values of a config file, such as "timeout": "2s".
	Settings map[string]string `json:"settings"`
	Note     string            `json:"note,omitempty"`
	Set      int64             `json:"set"`
	// Expires is 0 if it lasts until it is lifted.
	Expires int64 `json:"expires,omitempty"`
	Fleet   bool  `json:"fleet,omitempty"`
	// Host is set in a merged command, for an override that one host has by itself.
	Host string `json:"host,omitempty"`
	// Unmatched is set by the controls if no command has that name.
	Unmatched bool `json:"unmatched,omitempty"`
}

// OverrideOf gives an override's record.
func OverrideOf(o seawall.Override) Override {
	return Override{
		Command: o.Command, Settings: maps.Collect(setting.Pairs(o.Config)), Note: o.Note,
		Set: unixMilli(o.Set), Expires: unixMilli(o.Expires), Fleet: o.Fleet,
	}
}
