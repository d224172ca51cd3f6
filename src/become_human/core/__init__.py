"""The words that every layer shares. Nothing here touches a file or the network."""
