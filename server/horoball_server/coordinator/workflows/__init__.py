"""Every change that the coordinator makes to what it stores. Each workflow is one named transaction.

A workflow reads from the store, asks the rules what follows, and writes that. Slow work, such as a call to the helper
or a step of learning, happens before the transaction, which then checks that what it rested on still holds.
"""
