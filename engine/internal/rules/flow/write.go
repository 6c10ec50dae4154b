package flow

import "strings"

// runnerFiles are those through which a step hands values to later ones.
var runnerFiles = []string{"GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH"}

// write follows output into a file.
func (r *scriptRun) write(target string, printed []piece) {
	for _, into := range runnerFiles {
		if !strings.Contains(strings.ToUpper(target), into) {
			continue
		}
		if r.lines[into] == nil {
			r.lines[into] = &fileLines{emit: func(sink Sink) {
				sink.Into, sink.node = into, r.script.Node
				r.export(r.step, r.outputs, sink)
			}, bare: into == "GITHUB_PATH"}
		}
		r.lines[into].add(printed)
		return
	}
	if v := valueOf(printed).changed(); v.Trust > Opaque || v.Marks != 0 {
		if r.files == nil {
			r.files = values{}
		}
		r.files[target] = worse(r.files[target], v)
	}
}

// fileLines reads NAME=value and NAME<<DELIMITER entries as their pieces arrive.
type fileLines struct {
	emit func(Sink)
	// bare is set for a file whose lines have no names.
	bare bool
	line []piece
	// open is the name of the entry whose delimiter has not come yet.
	open, delimiter string
	// computed is set when a value follows the text of the delimiter.
	computed bool
	body     []piece
}

func (f *fileLines) add(pieces []piece) {
	for _, p := range pieces {
		for p.known {
			before, rest, found := strings.Cut(p.text, "\n")
			if !found {
				break
			}
			f.line = append(f.line, piece{text: before, known: true, offset: p.offset})
			f.endLine()
			p.text, p.offset = rest, p.offset+len(before)+1
		}
		if !p.known || p.text != "" {
			f.line = append(f.line, p)
		}
	}
}

func (f *fileLines) endLine() {
	line := f.line
	f.line = nil
	if len(line) == 0 {
		return
	}
	head, at := "", line[0].offset
	for len(line) > 0 && line[0].known {
		head, line = head+line[0].text, line[1:]
	}
	name, rest, assigned := strings.Cut(head, "=")
	switch {
	case f.open != "":
		if head == f.delimiter && f.computed == (len(line) > 0) && valueOf(line).Trust <= Opaque && len(f.body) > 0 {
			f.close()
		} else {
			f.body = append(append(f.body, piece{text: head, known: true, offset: at}), line...)
		}
	case !f.bare && strings.Contains(name, "<<"):
		f.open, f.delimiter, _ = strings.Cut(head, "<<")
		f.computed = len(line) > 0
	case !f.bare && assigned:
		f.emit(Sink{Name: strings.TrimSpace(name), Value: concat(literal(rest), valueOf(line)), offset: at})
	case line != nil:
		f.emit(Sink{Value: valueOf(line), offset: at})
	}
}

func (f *fileLines) close() {
	v, at := valueOf(f.body).changed(), 0
	for _, p := range f.body {
		if at == 0 || p.value.Trust == v.Trust && !p.known {
			at = p.offset
		}
	}
	f.emit(Sink{Name: f.open, Value: v, Delimited: f.computed, offset: at})
	f.open, f.body = "", nil
}

func (f *fileLines) end() {
	f.endLine()
	if f.open != "" {
		f.close()
	}
}
