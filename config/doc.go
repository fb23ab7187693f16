// Package config reads settings from files, and keeps an engine in step with them.
//
// It reads Seawall's own YAML, Hystrix's .properties files, and Spring's application.yml with its profile
// files. [Watch] applies a file and follows its changes. [Load] and [Parse] only read one: the [File]
// that they return is a [seawall.Source], for [seawall.Engine.Reload].
//
// A file is accepted whole or not at all, and each error names its line. Entries are checked even if
// their commands do not exist yet.
package config
