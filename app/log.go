package app

import (
	"io"
	"log"
	"log/slog"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/engine/record"
)

// redactingWriter gets one whole line with each write.
type redactingWriter struct {
	to       io.Writer
	redactor *record.Redactor
}

func (w redactingWriter) Write(line []byte) (int, error) {
	_, err := io.WriteString(w.to, w.redactor.Text(string(line)))
	return len(line), err
}

func newLogger(to io.Writer, levelName string, redactor *record.Redactor) zerolog.Logger {
	level, err := zerolog.ParseLevel(levelName)
	if err != nil || level == zerolog.NoLevel {
		level = zerolog.InfoLevel
	}
	return zerolog.New(zerolog.SyncWriter(redactingWriter{to, redactor})).Level(level).With().Timestamp().Logger()
}

// riverLogger passes on only River's troubles. Jobs report their own.
func riverLogger(logger zerolog.Logger) *slog.Logger {
	return slog.New(zerolog.NewSlogHandler(logger.Level(max(logger.GetLevel(), zerolog.WarnLevel))))
}

func serverLogger(logger zerolog.Logger) *log.Logger {
	return slog.NewLogLogger(zerolog.NewSlogHandler(logger), slog.LevelWarn)
}
