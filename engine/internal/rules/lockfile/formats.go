package lockfile

import (
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// readNPM reads tokens, since a decoded value has no line. It takes the
// `packages` of versions 2 and 3, and the nested `dependencies` of version 1.
func readNPM(file *pipeline.File, add add) error {
	decoder := json.NewDecoder(strings.NewReader(file.Text))
	// keys holds the key in force in each open object or array. An empty one is still awaited.
	var keys []string
	const inArray, rootPackage = "[", "."
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && len(keys) == 0 {
			return nil
		}
		if err != nil {
			return err
		}
		text, isText := token.(string)
		last := len(keys) - 1
		switch {
		case token == json.Delim('{'):
			keys = append(keys, "")
			continue
		case token == json.Delim('['):
			keys = append(keys, inArray)
			continue
		case token == json.Delim('}') || token == json.Delim(']'):
			keys, last = keys[:last], last-1
		case last >= 0 && keys[last] == "":
			if keys[last] = text; text == "" {
				keys[last] = rootPackage
			}
			continue
		case isText && last >= 2 && keys[last] == "version":
			if at := strings.LastIndex(keys[last-1], "node_modules/"); at >= 0 && last == 2 {
				add(keys[1][at+len("node_modules/"):], text, file.PosOf(int(decoder.InputOffset())).Line)
			} else if keys[0] == "dependencies" && keys[last-2] == "dependencies" {
				add(keys[last-1], text, file.PosOf(int(decoder.InputOffset())).Line)
			}
		}
		if last >= 0 && keys[last] != inArray {
			keys[last] = ""
		}
	}
}

// The other formats are written by programs, with one fact on a line.

func lines(file *pipeline.File) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for n := 1; n <= file.LineCount(); n++ {
			if !yield(n, file.Line(n)) {
				return
			}
		}
	}
}

// splitSpec cuts name@rest, where the name may start with the @ of a scope.
func splitSpec(spec string) (name, rest string) {
	if len(spec) < 2 {
		return "", ""
	}
	name, rest, _ = strings.Cut(spec[1:], "@")
	return spec[:1] + name, rest
}

func readYarn(file *pipeline.File, add add) error {
	name := ""
	for n, line := range lines(file) {
		if version, ok := strings.CutPrefix(line, "  version"); ok {
			add(name, strings.Trim(version, `: "`), n)
		} else if line != "" && line[0] != ' ' {
			var wanted string
			if name, wanted = splitSpec(strings.TrimLeft(line, `"`)); wanted == "" || strings.HasPrefix(wanted, "workspace:") {
				name = ""
			}
		}
	}
	return nil
}

func readPNPM(file *pipeline.File, add add) error {
	inPackages := false
	for n, line := range lines(file) {
		if line != "" && line[0] != ' ' {
			inPackages = line == "packages:"
		} else if inPackages && !strings.HasPrefix(line, "   ") {
			spec, _, _ := strings.Cut(strings.Trim(line, ` '/:`), "(")
			name, version := splitSpec(spec)
			add(name, version, n)
		}
	}
	return nil
}

// readPackageTables reads the [[package]] tables of Cargo, uv, Poetry and PDM, without the project's own packages.
func readPackageTables(file *pipeline.File, add add) error {
	var name, version, source string
	versionLine, inPackage := 0, false
	end := func() {
		own := strings.Contains(source, "editable") || strings.Contains(source, "virtual") || source == "" && strings.HasSuffix(file.Path, "Cargo.lock")
		if !own {
			add(name, version, versionLine)
		}
		name, version, source = "", "", ""
	}
	for n, line := range lines(file) {
		key, value, _ := strings.Cut(line, " = ")
		switch value = strings.Trim(value, `"`); {
		case strings.HasPrefix(line, "["):
			end()
			inPackage = line == "[[package]]"
		case inPackage && key == "name":
			name = value
		case inPackage && key == "version":
			version, versionLine = value, n
		case inPackage && key == "source":
			source = value
		}
	}
	end()
	return nil
}

func readGems(file *pipeline.File, add add) error {
	inGems := false
	for n, line := range lines(file) {
		if line != "" && line[0] != ' ' {
			inGems = line == "GEM"
		} else if spec, ok := strings.CutPrefix(line, "    "); ok && inGems && !strings.HasPrefix(spec, " ") {
			name, version, _ := strings.Cut(strings.TrimSuffix(spec, ")"), " (")
			version, _, _ = strings.Cut(version, "-") // a platform may follow
			add(name, version, n)
		}
	}
	return nil
}

func readRequirements(file *pipeline.File, add add) error {
	for n, line := range lines(file) {
		line, _, _ = strings.Cut(line, "#")
		line, _, _ = strings.Cut(line, ";")
		name, version, _ := strings.Cut(line, "==")
		name, _, _ = strings.Cut(name, "[")
		if words := strings.Fields(version); len(words) > 0 && !strings.Contains(words[0], "*") {
			add(strings.TrimSpace(name), words[0], n)
		}
	}
	return nil
}
