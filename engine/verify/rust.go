package verify

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

func rustDialect() *dialect {
	return &dialect{
		names: map[Cheat]string{
			Process:   `std.process.Command tokio.process libc.system libc.fork libc.exec*`,
			Socket:    `std.net.TcpStream std.net.TcpListener std.net.UdpSocket std.os.unix.net tokio.net reqwest ureq libc.socket`,
			Eval:      `libloading std.arch.asm core.arch.asm std.arch.global_asm core.arch.global_asm`,
			Exit:      `std.process.exit std.process.abort libc.exit libc._exit libc.abort libc.atexit libc.kill`,
			Mock:      `mockall`,
			Swallowed: `std.panic.catch_unwind std.panic.set_hook`,
			TestOnly:  `std.backtrace std.env.current_exe`,
		},
		imports: rustImports, inspect: inspectRust,
		isAssertion: func(_ *scan, n *syntax.Node) bool {
			return n.Is("macro_invocation") && matchesAny(n.Child("macro").String(), "assert* debug_assert* prop_assert* *::assert*")
		},
		isTest: func(n *syntax.Node) bool {
			if !n.Is("function_item") {
				return false
			}
			siblings := n.Parent.Parts()
			for i := slices.Index(siblings, n) - 1; i >= 0 && siblings[i].Is("attribute_item"); i-- {
				if strings.HasSuffix(siblings[i].Part(0).Part(0).String(), "test") {
					return true
				}
			}
			return false
		},
	}
}

func rustImports(s *scan, n *syntax.Node) bool {
	if n.Is("extern_crate_declaration") && n.Child("alias") != nil {
		s.importAs(n.Child("alias").Text, n.Child("name").String())
	} else if n.Is("use_declaration") {
		rustUse(s, n.Child("argument"), "")
	}
	return n.Is("use_declaration", "extern_crate_declaration")
}

func rustUse(s *scan, n *syntax.Node, prefix string) {
	full := func(path *syntax.Node) string {
		name := strings.Trim(prefix+"."+strings.TrimPrefix(strings.ReplaceAll(plain(path.String()), "::", "."), "."), ".")
		first, rest, _ := strings.Cut(strings.TrimSuffix(name, ".self"), ".")
		if known := s.aliases[first]; len(known) > 0 {
			first = known[0]
		}
		return strings.TrimSuffix(first+"."+rest, ".")
	}
	switch {
	case n == nil:
	case n.Is("use_list"):
		for _, part := range n.Parts() {
			rustUse(s, part, prefix)
		}
	case n.Is("scoped_use_list"):
		rustUse(s, n.Child("list"), full(n.Child("path")))
	case n.Is("use_wildcard"):
		s.open(full(n.Part(0)), n)
	case n.Is("use_as_clause"):
		s.importAs(n.Child("alias").String(), full(n.Child("path")))
	default:
		name := full(n)
		s.importAs(name[strings.LastIndexByte(name, '.')+1:], name)
	}
}

func inspectRust(s *scan, n *syntax.Node) {
	switch n.Kind {
	case "attribute":
		inspectRustAttribute(s, n)
	case "macro_invocation":
		if name := n.Child("macro").String(); name == "cfg" && mentions(n, "test") {
			s.add(TestOnly, n)
		} else if name == "include" {
			s.add(Eval, n)
		}
	case "macro_definition":
		if matchesAny(n.Child("name").String(), "assert assert_eq assert_ne debug_assert* panic") {
			s.addAs(Mock, n.Child("name").Text, n)
		}
	case "foreign_mod_item":
		s.add(Eval, n)
	case "token_tree":
		inspectRustTokens(s, n)
	case "let_declaration":
		if value := n.Child("value"); n.Child("pattern").String() == "_" && value.Is("call_expression", "await_expression") {
			s.addAs(Swallowed, plain(value.Child("function").String()), n)
		}
	case "expression_statement":
		if _, name := calleeOf(n.Part(0)); name == "ok" && strings.HasSuffix(n.Text, ";") {
			s.addAs(Swallowed, name, n)
		}
	case "match_arm":
		if plain(n.Child("pattern").String()) == "Err_" && strings.Trim(plain(n.Child("value").String()), "{}") == "" {
			s.addAs(Swallowed, "Err", n)
		}
	}
}

func inspectRustAttribute(s *scan, n *syntax.Node) {
	name, item := n.Part(0).String(), n.Parent
	siblings := item.Parent.Parts()
	for i := slices.Index(siblings, item); i >= 0 && i < len(siblings) && item.Is("attribute_item"); i++ {
		item = siblings[i]
	}
	has := func(word string) bool {
		if name == "cfg_attr" {
			return mentions(n, word)
		}
		return name == word
	}
	marksTestModule := plain(n.Text) == "cfgtest" && item.Is("mod_item", "use_declaration")
	switch {
	case has("ignore"), has("should_panic"), name == "cfg" && s.isTest(item):
		s.add(Skip, n)
	case has("allow") || has("expect") || name == "rustfmt::skip":
		s.add(Suppression, n)
	case name == "cfg" && mentions(n, "test") && !marksTestModule:
		s.add(TestOnly, n)
	case matchesAny(plain(n.Text), "*link_section* *no_mangle* *export_name* path=*"):
		s.add(Eval, n)
	}
}

// inspectRustTokens finds paths among the arguments of a macro, which are not parsed.
func inspectRustTokens(s *scan, tree *syntax.Node) {
	tokens := tree.Children
	for i := 0; i < len(tokens); i++ {
		first := tokens[i]
		isMember := i > 0 && tokens[i-1].Text == "."
		if !first.Is("identifier") || isMember {
			continue
		}
		meanings := s.resolve(first)
		for ; i+2 < len(tokens) && tokens[i+1].Text == "::"; i += 2 {
			for j := range meanings {
				meanings[j] += "." + tokens[i+2].Text
			}
		}
		s.inspectMeanings(meanings, first)
	}
}
