image: stand-in.invalid/notes:1
replicas: 1
databaseHost: localhost
