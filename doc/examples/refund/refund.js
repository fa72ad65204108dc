/* global getCharges, searchKnowledgeBase */
const [charges, [article]] = await Promise.all([getCharges("cus_42"), searchKnowledgeBase("duplicate refund")]);
const firstLike = (charge) => charges.find((other) => other.date === charge.date && other.plan === charge.plan);
const twice = charges.find((charge) => firstLike(charge) !== charge);

({ refund: twice.amount * article.refunds, charge: twice.id, duplicateOf: firstLike(twice).id, policy: article.title });
