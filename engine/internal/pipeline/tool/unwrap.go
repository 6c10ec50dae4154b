package tool

import (
	"slices"
	"strings"
)

// Program returns a command's name without its folder, its version or a Windows extension.
func Program(word string) string {
	name := word[strings.LastIndexAny(word, `/\`)+1:]
	if strings.Contains(name, ".") {
		for _, extension := range []string{".exe", ".cmd", ".bat"} {
			name = strings.TrimSuffix(name, extension)
		}
	}
	if at := strings.IndexAny(name, "@="); at > 0 {
		name = name[:at]
	}
	if strings.HasPrefix(name, "p") {
		switch bare := strings.TrimRight(name, "0123456789."); bare {
		case "python", "pypy", "py":
			return "python"
		case "pip":
			return bare
		}
	}
	return name
}

// Unwrap strips variable assignments and launchers, and returns the command that does the work.
func Unwrap(argv []string) []string {
	for len(argv) > 0 {
		inner := launched(Program(argv[0]), argv[1:])
		if name, _, ok := strings.Cut(argv[0], "="); ok && name == strings.ToUpper(name) {
			inner = argv[1:]
		}
		if len(inner) == 0 {
			break
		}
		argv = inner
	}
	return argv
}

func launched(program string, args []string) []string {
	switch program {
	case "command":
		if len(args) > 0 && strings.HasPrefix(args[0], "-") {
			return nil
		}
		return args
	case "sudo", "env", "time", "nice", "nohup", "exec", "stdbuf", "xvfb-run", "npx", "pnpx", "bunx", "uvx", "cross-env", "c8", "nyc", "corepack":
		return skipFlags(program, args)
	case "timeout":
		if rest := skipFlags(program, args); len(rest) > 1 {
			return rest[1:]
		}
		return nil
	case "python":
		rest := skipFlags(program, args)
		if flags := args[:len(args)-len(rest)]; slices.Contains(flags, "-m") {
			return rest
		}
		return nil
	}
	verbs, ok := launchers[program]
	if !ok {
		return nil
	}
	rest := skipFlags(program, args)
	if len(rest) == 0 || !slices.Contains(verbs, rest[0]) {
		return nil
	}
	if rest = skipFlags(program, rest[1:]); len(rest) > 1 && program == "uv" && rest[0] == "run" {
		return skipFlags(program, rest[1:])
	}
	return rest
}

// skipFlags drops leading flags, and the values of those that are known to take one.
func skipFlags(program string, args []string) []string {
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		if len(args) > 1 && slices.Contains(valueFlags[program], args[0]) {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// operands returns the arguments that are neither flags nor their values.
func operands(program string, args []string) []string {
	var words []string
	for args = skipFlags(program, args); len(args) > 0; args = skipFlags(program, args[1:]) {
		words = append(words, args[0])
	}
	return words
}
