package services

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
)

// mongoEnv gives the script the request that creates the root user. No package
// of MongoDB has its shell, so the script sends this straight to the server.
func mongoEnv(given map[string]string) []string {
	name, password := given["MONGO_INITDB_ROOT_USERNAME"], given["MONGO_INITDB_ROOT_PASSWORD"]
	if name == "" || password == "" {
		return nil
	}
	const opMsg, typeArray = 2013, 4
	roles := slices.Concat([]byte{typeArray}, []byte("roles\x00"), bsonDocument(bsonString("0", "root")))
	command := bsonDocument(bsonString("createUser", name), bsonString("pwd", password), roles, bsonString("$db", "admin"))
	// After its length, a message has its id, the id that it answers, its kind, flags, and the kind of its one section.
	message := withLength(slices.Concat(int32Bytes(1), int32Bytes(0), int32Bytes(opMsg), int32Bytes(0), []byte{0}, command))
	return []string{"CREATE_ROOT_USER=" + base64.StdEncoding.EncodeToString(message)}
}

func int32Bytes(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }

// withLength puts a length first that counts itself.
func withLength(content []byte) []byte { return append(int32Bytes(4+len(content)), content...) }

func bsonDocument(elements ...[]byte) []byte {
	return withLength(append(slices.Concat(elements...), 0))
}

func bsonString(key, value string) []byte {
	const typeString = 2
	return slices.Concat([]byte{typeString}, []byte(key+"\x00"), int32Bytes(len(value)+1), []byte(value+"\x00"))
}
