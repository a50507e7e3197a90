"""All of a market's advertisers: who is in it, with what budget, and bidding how."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import mesa
import numpy as np

from auctionlab.agents import partnerships
from auctionlab.agents.advertiser import Advertiser
from auctionlab.agents.roster import Member, Roster, founders
from auctionlab.agents.sponsors import BY_ROLE, Sponsor
from auctionlab.agents.team import Moment, Team, way_of_bidding
from auctionlab.common.arrays import Array
from auctionlab.common.keys import generator, key, uniforms
from auctionlab.scenarios.bundles import Formed, bundles_in
from auctionlab.scenarios.schema import Scenario


class Population:
    def __init__(self, model: mesa.Model, scenario: Scenario) -> None:
        self.model = model
        self.scenario = scenario
        self.agents: list[Advertiser] = []
        self.roster = Roster.draw(scenario.seed, {}, [])
        self.teams: list[Team] = []
        self.multipliers = np.zeros((0, 1), np.float32)
        self.participation = np.ones(0)
        self.treated: frozenset[Member] = frozenset()
        self._has_met = False
        self.enrol(scenario)

    def enrol(self, scenario: Scenario, entrants: Iterable[Member] = ()) -> None:
        """Take on a scenario's groups. Advertisers that it no longer holds keep their ids."""
        self.scenario = scenario
        members = list(dict.fromkeys([*self.roster.members, *founders(scenario), *entrants]))
        self.roster = Roster.draw(
            scenario.seed, {**self.roster.specs, **scenario.advertisers}, members, self.treated
        )
        for index, member in enumerate(members):
            kind = BY_ROLE[self.roster.specs[member.group].role]
            if index == len(self.agents):
                self.agents.append(kind(self.model, index, member))
            elif type(self.agents[index]) is not kind:
                self.agents[index] = self.agents[index].recast(kind)
        self._take_stock()

    def presence(self, scenario: Scenario) -> Array:
        """Who takes part under `scenario`."""
        listed, groups = set(founders(scenario)), scenario.advertisers
        held = [
            (a.member in listed or (a.member.number < 0 and a.member.group in groups)) and not a.has_left
            for a in self.agents
        ]
        return np.array(held, np.bool_)

    def budgets(self, roster: Roster, present: Array) -> Array:
        """Today's budgets under a roster's terms."""
        factors = np.array([agent.budget_factor for agent in self.agents])
        return np.where(present, roster.daily_budget * factors, 0)

    def _take_stock(self) -> None:
        self.present = self.presence(self.scenario)
        self.budget = self.budgets(self.roster, self.present)
        if isinstance(terms := bundles_in(self.scenario), Formed):
            self._part_from_the_absent()
            if not self._has_met:
                seed, first_day = self.scenario.seed, -self.scenario.warmup_days
                partnerships.introduce(self.sponsors(), self.roster.keys, terms, seed, first_day)
                self._has_met = True
            self.roster = replace(self.roster, partners=partnerships.pairs(self.sponsors()))

    def sponsors(self) -> list[Sponsor]:
        """The retailers and brands that are in the market."""
        return [
            agent for agent in self.agents if isinstance(agent, Sponsor) and self.present[agent.unique_id]
        ]

    def _part_from_the_absent(self) -> None:
        roles = {sponsor.unique_id: type(sponsor) for sponsor in self.sponsors()}
        for agent in self.agents:
            if isinstance(agent, Sponsor):
                here = agent.unique_id in roles
                agent.partners = {
                    other: partnership
                    for other, partnership in agent.partners.items()
                    if here and roles.get(other, type(agent)) is not type(agent)
                }

    def review_partners(self, luck: int, day: int, gains: partnerships.Gains) -> None:
        """Let retailers and brands drop partners and propose to new ones."""
        terms = bundles_in(self.scenario)
        assert isinstance(terms, Formed)
        partnerships.review(self.sponsors(), self.roster.keys, gains, terms, luck, day)
        self.roster = replace(self.roster, partners=partnerships.pairs(self.sponsors()))

    def form_teams(self, typical_pcvr: Array) -> None:
        """Give each advertiser its rule. A rule that stays the same keeps what it has learned."""
        roster, segments = self.roster, self.scenario.users.segments
        earlier, self.teams = self.teams, []
        team_of = np.full(len(roster), -1)
        for index, team in enumerate(earlier):
            team_of[team.ids] = index
        alike: dict[Hashable, list[str]] = {}
        for name, ids in roster.ids.items():
            if len(ids):
                alike.setdefault(way_of_bidding(name, roster.specs[name]), []).append(name)
        for names in alike.values():
            ids = np.sort(np.concatenate([roster.ids[name] for name in names]))
            team = Team(names[0], roster.specs[names[0]], ids, roster.goals(ids, typical_pcvr), segments)
            for index in np.setdiff1d(team_of[ids], -1):
                team.inherit(earlier[index])
            self.teams.append(team)
        columns = segments if any(team.tilts for team in self.teams) else 1
        self.multipliers = np.zeros((len(roster), columns), np.float32)
        self.participation = np.ones(len(roster))
        self._post_bids(self.teams)

    def start_day(self, luck: int, day: int) -> None:
        for team in self.teams:
            team.estimate_values(luck, day, self.roster.keys)
        self._post_bids(self.teams)

    def react(self, moment: Moment) -> None:
        """Let every team adapt to the same bids, then post the new ones together."""
        adaptive = [team for team in self.teams if team.rule.sees != "nothing"]
        for team in adaptive:
            team.react(moment)
        self._post_bids(adaptive)

    def _post_bids(self, teams: Iterable[Team]) -> None:
        for team in teams:
            team.post_bids(self.multipliers, self.participation)

    def review_day(self, luck: int, day: int, value: Array, spend: Array) -> bool:
        """Let advertisers move their budgets, leave and enter. Returns whether anyone came or went."""
        reviewing = {
            n: g for n, g in self.scenario.advertisers.items() if g.entry or g.exit or g.budget_response
        }
        if not reviewing:
            return False
        draws = uniforms(key(luck, "exit", day), self.roster.keys)
        entrants: list[Member] = []
        for name, spec in reviewing.items():
            ids = self.roster.ids[name]
            members = [self.agents[i] for i in ids[self.present[ids]]]
            for agent in members:
                i = agent.unique_id
                agent.review_day(spec, value[i], spend[i], draws[i])
            if spec.entry:
                appeal = np.exp(np.mean([np.log(agent.satisfaction(spec)) for agent in members] or [0]))
                rate = spec.entry.per_day * min(appeal**spec.entry.sensitivity, 10)
                last = min([0, *(self.agents[i].member.number for i in ids)])
                arrivals = generator(luck, "entry", name, day).poisson(rate)
                entrants += [Member(name, last - 1 - n) for n in range(arrivals)]
        before = self.present
        if entrants:
            self.enrol(self.scenario, entrants)
        else:
            self._take_stock()
        return not np.array_equal(before, self.present)
