package hostimage

import "github.com/cordon/cordon/internal/hostimage/mask"

// rulesByDir maps a directory in a tool's programs or caches to the rules for the paths below it.
type rulesByDir map[string][]mask.Rule

func redactGlob(glob string) mask.Rule { return mask.Rule{Glob: glob} }
func hideGlob(glob string) mask.Rule   { return mask.Rule{Glob: glob, Action: mask.Hide} }

// gitRemoteFiles are the files of a git directory that can name a remote.
const gitRemoteFiles = "{config,FETCH_HEAD,logs/**,modules/*/config,modules/*/FETCH_HEAD,modules/*/logs/**}"

// getPrefixRules returns the rules for the configuration files in the installation prefixes that prefixGlob matches.
func getPrefixRules(prefixGlob string) []mask.Rule {
	return []mask.Rule{hideGlob(prefixGlob + "/{etc/npmrc,pip.conf,.condarc,conf/settings.xml}")}
}

// getDirectURLRule matches the origins of the packages in the Python library directories that libGlob matches.
func getDirectURLRule(libGlob string, depth int) mask.Rule {
	return mask.Rule{Glob: libGlob + "/site-packages/*.dist-info/direct_url.json", WatchDepth: depth + 1}
}

// getToolVenvRules returns the rules for a directory of virtual environments, each with the file receiptName.
func getToolVenvRules(receiptName string) []mask.Rule {
	return []mask.Rule{redactGlob("*/{pip.conf," + receiptName + "}"), getDirectURLRule("*/lib/*", 3)}
}

func getGoModuleRules() []mask.Rule {
	return []mask.Rule{
		// A module's .info file repeats the URL of the clone that it came from. The download cache is large, so it is
		// scanned only if such a URL has a credential.
		redactGlob("cache/vcs/*.info"),
		{Glob: "cache/download/**/@v/*.info", IfRedacted: true},
		hideGlob("cache/vcs"),
	}
}

func getCargoRules() rulesByDir {
	return rulesByDir{
		"git": {
			redactGlob("db/*/{config,FETCH_HEAD}"),
			{Glob: "checkouts/*/*/.git/" + gitRemoteFiles, WatchDepth: 2},
		},
		"registry": {redactGlob("index/*/{config.json,.git/config,.git/FETCH_HEAD}")},
	}
}

func getYarnRules() []mask.Rule {
	return []mask.Rule{
		hideGlob("v*/.tmp"),
		{Glob: "v*/*/{node_modules/*/,node_modules/@*/*/,}.yarn-metadata.json", WatchDepth: 1},
	}
}

func getPnpmRules() []mask.Rule {
	return []mask.Rule{
		// Before version 11, the store has a package's URL in a file name, with + for each colon and slash.
		hideGlob("v*/{tmp,*+*@*}"), hideGlob("v10/index/*/*+++*@*"),
		redactGlob("v*/index.db{,-wal,-journal}"),
	}
}

func getUvRules() []mask.Rule {
	return []mask.Rule{
		// The "pypi" directories beside these are for the public index.
		redactGlob("{simple,flat-index}-v*/{index/*,html}/*"),
		redactGlob("wheels-v*/{index,url}/*/*/*.{http,msgpack,rev}"),
		redactGlob("{sdists,built-wheels}-v*/{index/*/*/*,url/*,git/*}/{,*/}*.{http,msgpack,rev}"),
		redactGlob("git-v*/db/*/.git/{config,FETCH_HEAD}"),
		{Glob: "git-v*/checkouts/*/*/.git/" + gitRemoteFiles, WatchDepth: 3},
		{Glob: "environments-v*/*/lib/*/site-packages/*.dist-info/direct_url.json", WatchDepth: 2},
	}
}

func getCondaRules() []mask.Rule {
	return []mask.Rule{
		hideGlob("{pkgs,condarc,condarc.d}"),
		hideGlob("{,envs/*/}{.condarc,pip.conf,conda-meta/history,conda-meta/state}"),
		{Glob: "conda-meta/*.json", WatchDepth: 1}, {Glob: "envs/*/conda-meta/*.json", WatchDepth: 3},
	}
}

func getMavenRules() []mask.Rule {
	return []mask.Rule{
		redactGlob("**/{*.lastUpdated,resolver-status.properties,m2e-lastUpdated.properties}"),
		// This file is written together with an artifact, whose directory the first rule watches.
		{Glob: "**/_remote.repositories", WatchDepth: 1},
	}
}
